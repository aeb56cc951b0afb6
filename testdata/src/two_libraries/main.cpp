#include <cstdio>

int count_calls();
int solve(int x);

int main() {
  int result = solve(20);
  std::printf("result=%d calls=%d\n", result, count_calls());
}
