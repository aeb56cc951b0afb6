# A zebin's figures are those in the text that ocloc wrote into it, and agree with the source.
. $TESTS/common/kernels.sh
cat > a.cl <<'END'
__attribute__((reqd_work_group_size(8, 4, 2))) __kernel void a(__global int *p, int n, float4 v) {
  __local int s[128];
  volatile int own[3000];
  for (int i = 0; i < n; i++) own[p[i]] = i;
  s[get_local_id(0)] = own[n] + v.x;
  barrier(CLK_LOCAL_MEM_FENCE);
  p[0] = s[n];
}
END
ocloc compile -q -file a.cl -device tgllp --format zebin -output a -output_no_suffix
readelf -p .ze_info a > info
stated() { sed -n "/$1/,\$s/.* $2: *\([0-9]*\).*/\1/p" info | sed -n 1p; }
equal "$(kernel_rows "name registers shared stack max_threads" a)" \
    "a $(stated execution_env grf_count) 512 $(stated per_thread_memory_buffers size) 64"
equal "$(stated execution_env slm_size)" 512
fatbundle kernels a --arguments | grep -E ' [0-9]+:8 [0-9]+:4 [0-9]+:16 +a$'
fatbundle kernels a.spv --arguments | grep -E ' 64 +-:8 -:4 -:16 +a$'
