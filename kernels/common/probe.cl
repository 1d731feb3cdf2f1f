// Tells the host whether the device has a feature, by building or failing to. It is built alone and never run.
kernel void probe(global uint *data) {
  local uint cells[LOCAL_BYTES / 4];
  cells[data[get_global_id(0)]] = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  uint value = cells[data[0]];
#if PTX
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
#endif
#if SM_70
  __asm__ volatile("st.global.L1::no_allocate.u32 [%0], %1;" ::"l"(data), "r"(value) : "memory");
#endif
#if SM_80
  ulong policy;
  __asm__ volatile("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
#endif
#if CACHE_CONTROL
  __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], 16;" ::"l"(data));
#endif
  data[get_global_id(0)] = value;
}
