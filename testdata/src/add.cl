__kernel void add_one(__global int *p) { p[get_global_id(0)] += 1; }
__kernel void add_two(__global int *p) { p[get_global_id(0)] += 2; }
