#ifndef SPI_H
#define SPI_H

#include <Arduino.h>

enum { MSBFIRST = 1, SPI_MODE3 = 3 };

struct SPISettings {
  SPISettings(uint32_t hz, int order, int mode);
  uint32_t clockHz;
};

struct FakeSpi {
  void begin() {}
  void beginTransaction(SPISettings settings) { clockHz = settings.clockHz; }
  void transfer(uint8_t *bytes, size_t size);
  void endTransaction() { clockHz = 0; }
  uint32_t clockHz;
};
extern FakeSpi SPI;

#endif
