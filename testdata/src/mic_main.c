#include <stdio.h>
int triple(int);
/* Stands in for liboffload, only so the samples link. */
int __offload_target_acquire(void) { return 0; }
int main(void) { printf("triple=%d\n", triple(14)); return 0; }
