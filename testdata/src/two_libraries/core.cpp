#include "core.h"

#pragma omp begin declare target
int calls = 0;

int scale(int x) {
  calls += 1;
  return 2 * x;
}
#pragma omp end declare target

int count_calls() {
  int count = 0;
#pragma omp target map(from : count)
  count = calls;
  return count;
}
