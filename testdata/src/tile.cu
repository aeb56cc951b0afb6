#include "cuda_tile.h"
__tile_global__ void tile_fill(int *p) { *p = 7; }
__global__ void fill(int *p) { *p = 7; }
void run(int *p) {
  tile_fill<<<1, 1>>>(p);
  fill<<<1, 1>>>(p);
}
