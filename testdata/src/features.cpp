// Kernels that work only with their property sets. Each -DPART is one object; the program prints one number for each.
#if __has_include(<sycl/sycl.hpp>)
#include <sycl/sycl.hpp>
#else
#include <CL/sycl.hpp>
#endif

template <typename Launch> static int result_of(Launch launch) {
  sycl::queue queue;
  int *slot = sycl::malloc_shared<int>(1, queue);
  queue.submit([&](sycl::handler &handler) { launch(handler, slot); }).wait_and_throw();
  int value = *slot;
  sycl::free(slot, queue);
  return value;
}

SYCL_EXTERNAL int twice(int x);

#if PART == 1
int unused_argument(int used) {
  long unused = 5;
  return result_of([=](sycl::handler &handler, int *slot) {
    handler.single_task<class Unused>([=] { *slot = used + int(unused * 0); });
  });
}

static constexpr sycl::specialization_id<int> factor(1);
int constant(int value) {
#ifdef WITHOUT_CONSTANT
  return value;
#endif
  return result_of([=](sycl::handler &handler, int *slot) {
    handler.set_specialization_constant<factor>(value);
    handler.single_task<class Constant>([=](sycl::kernel_handler kernel) { *slot = kernel.get_specialization_constant<factor>(); });
  });
}

#ifdef SYCL_EXT_ONEAPI_DEVICE_GLOBAL
static sycl::ext::oneapi::experimental::device_global<int> counter;
int global(int value) {
  sycl::queue().copy(&value, counter).wait();
  return result_of([=](sycl::handler &handler, int *slot) { handler.single_task<class Global>([=] { *slot = counter.get(); }); });
}
#else
int global(int value) { return value; }
#endif

#elif PART == 2
int twice(int x) { return 2 * x; }

#elif PART == 3
int call_across(int value) {
  return result_of([=](sycl::handler &handler, int *slot) { handler.single_task<class Across>([=] { *slot = twice(value); }); });
}

#elif PART == 4
// An application whose own kernel calls into the library.
int main() {
  return result_of([=](sycl::handler &handler, int *slot) { handler.single_task<class Application>([=] { *slot = twice(21); }); }) != 42;
}

#elif PART == 5
namespace experimental = sycl::ext::oneapi::experimental;
// cppcheck-suppress unknownMacro
SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((experimental::single_task_kernel))
void free_function(int *slot) { *slot = 14850; }

int scale_sum(int, int) {
  auto bundle = experimental::get_kernel_bundle<free_function, sycl::bundle_state::executable>(sycl::queue().get_context());
  sycl::kernel kernel = bundle.ext_oneapi_get_kernel<free_function>();
  return result_of([=](sycl::handler &handler, int *slot) {
    handler.set_args(slot);
    handler.single_task(kernel);
  });
}
#endif
