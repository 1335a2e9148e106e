"""From snapshots to readings: sensor status, baseline, alarms and remaining life."""
