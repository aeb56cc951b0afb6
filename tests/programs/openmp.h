// How the generated sources use OpenMP.
#define BEGIN_DEVICE_CODE _Pragma("omp begin declare target")
#define END_DEVICE_CODE _Pragma("omp end declare target")
#define DEVICE
#define EXTERNAL
#define VARIABLE unsigned
#define CONSTANT const unsigned
#define VALUE(variable) variable

#define KERNEL(run, function)                                                                      \
  unsigned run(unsigned x) {                                                                       \
    _Pragma("omp target map(tofrom : x)") x = function(x);                                         \
    return x;                                                                                      \
  }
