"""Seeded, physical vibration of a machine and its bearing, for the demo, tests and pretraining."""

from bearing_edge.simulator.machine import SimulatedMachine
from bearing_edge.simulator.scenarios import plant_year, run_to_failure

__all__ = ["SimulatedMachine", "plant_year", "run_to_failure"]
