#include <cstdio>
#include <exception>
int unused_argument(int), constant(int), global(int), call_across(int);
int main() {
  try {
    std::printf("%d %d %d %d\n", unused_argument(11), constant(22), global(33), call_across(22));
  } catch (const std::exception &e) {
    std::printf("error: %s\n", e.what());
    return 1;
  }
}
