// How the generated sources use SYCL.
//
// SYCL's headers take seconds to compile. So this gives DPC++ the same attributes for kernels and
// device globals as they would, and only sycl_launcher.cpp includes them.
#define BEGIN_DEVICE_CODE
#define END_DEVICE_CODE
#define DEVICE __attribute__((sycl_device))
#define VARIABLE SharedGlobal
#define IN_IMAGE ImageGlobal
#define VALUE(variable) variable.get()

#ifdef __SYCL_DEVICE_ONLY__
#define EXTERNAL DEVICE
#define GLOBAL_MEMORY __attribute__((opencl_global))
#define DEVICE_GLOBAL(...)                                                                         \
  [[__sycl_detail__::global_variable_allowed, __sycl_detail__::device_global,                      \
    __sycl_detail__::add_ir_attributes_global_variable(__VA_ARGS__)]]
#else
#define EXTERNAL
#define GLOBAL_MEMORY
#define DEVICE_GLOBAL(...)
#endif

// The runtime allocates the value, and gives each image its address.
struct DEVICE_GLOBAL("sycl-device-global-size", sizeof(unsigned)) SharedGlobal {
  GLOBAL_MEMORY unsigned *address;
  unsigned initial;
  constexpr SharedGlobal(unsigned value) : address(nullptr), initial(value) {}
  unsigned &get() { return *address; }
};

struct DEVICE_GLOBAL("sycl-device-global-size", "sycl-device-image-scope", sizeof(unsigned),
                     nullptr) ImageGlobal {
  unsigned value;
  unsigned &get() { return value; }
};

// Runs the kernel of this name on `x`, and returns its result.
unsigned launch(const char *name, unsigned x);

#ifdef __SYCL_DEVICE_ONLY__
template <class Name, class Body> __attribute__((sycl_kernel)) void entry(const Body &body) {
  body();
}

#define KERNEL(run, function)                                                                      \
  class run##_kernel;                                                                              \
  void run(unsigned *slot) {                                                                       \
    entry<run##_kernel>([=] { *slot = function(*slot); });                                         \
  }
#else
#define KERNEL(run, function)                                                                      \
  class run##_kernel;                                                                              \
  unsigned run(unsigned x) {                                                                       \
    return launch(sycl::detail::KernelInfo<run##_kernel>::getName(), x);                           \
  }
#endif
