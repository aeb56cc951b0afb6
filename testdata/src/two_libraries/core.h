#pragma omp begin declare target
// How often the device has called `scale`.
extern int calls;
int scale(int x);
#pragma omp end declare target

// Returns `calls` as the device has it.
int count_calls();
