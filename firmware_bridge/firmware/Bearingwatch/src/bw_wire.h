/* Builds one frame. docs/wire-format.md specifies the bytes. */
#ifndef BW_WIRE_H
#define BW_WIRE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __AVR__
#define BW_FRAME_BYTES 128u
#else
#define BW_FRAME_BYTES 1024u
#endif

#define BW_WIRE_VERSION 1u
#define BW_MAX_CHANNELS 8u
#define BW_DEVICE_ID_BYTES 24u
#define BW_ENVELOPE_BYTES 10u
#define BW_HELLO_BYTES (BW_ENVELOPE_BYTES + 112u)
#define BW_STATUS_BYTES (BW_ENVELOPE_BYTES + 88u)
#define BW_SAMPLES_OVERHEAD_BYTES (BW_ENVELOPE_BYTES + 15u)

enum bw_kind { BW_HELLO = 1, BW_SAMPLES = 2, BW_STATUS = 3 };
enum bw_mode { BW_MODE_STREAM = 0, BW_MODE_BURST = 1, BW_MODE_WAITING = 2 };
enum { BW_ENCODING_INT16 = 0, BW_END_OF_BURST = 1 };

struct bw_frame {
    uint8_t bytes[BW_FRAME_BYTES];
    size_t size;
};

void bw_frame_open(struct bw_frame *frame, enum bw_kind kind);
void bw_put8(struct bw_frame *frame, uint8_t value);
void bw_put16(struct bw_frame *frame, uint16_t value);
void bw_put32(struct bw_frame *frame, uint32_t value);
void bw_put64(struct bw_frame *frame, uint64_t value);
/* A denominator of 0 means unknown. */
void bw_put_ratio(struct bw_frame *frame, int64_t numerator, uint32_t denominator);
void bw_frame_close(struct bw_frame *frame);

#endif
