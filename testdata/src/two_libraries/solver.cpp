#include "core.h"

int solve(int x) {
#pragma omp target map(tofrom : x)
  x = scale(x) + calls;
  return x;
}
