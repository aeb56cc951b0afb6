#include <stdio.h>
int cuda_sum(int, int);
int main(void) { printf("sum=%d\n", cuda_sum(100, 3)); return 0; }
