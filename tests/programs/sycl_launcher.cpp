// Launches the kernels of the generated SYCL sources by their names.
#include <sycl/detail/core.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/usm.hpp>

unsigned launch(const char *name, unsigned x) {
  static sycl::queue queue;
  static unsigned *slot = sycl::malloc_shared<unsigned>(1, queue);
  *slot = x;

  sycl::kernel_id id = sycl::detail::get_kernel_id_impl(sycl::detail::string_view(name));
  auto bundle = sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {id});
  queue.submit([&](sycl::handler &handler) {
    handler.set_arg(0, slot);
    handler.single_task(bundle.get_kernel(id));
  });
  queue.wait_and_throw();
  return *slot;
}
