// Two loops of equally many multiply-adds, whose times show how slow a card's FP64 is: see owl/gpu/tuning/rates.py.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define RATE(name, Type, step)                                  \
  kernel void name(global Type *data) {                         \
    Type v[8];                                                  \
    FOR(i, 8) v[i] = data[i] + get_global_id(0);                \
    for (int turn = 0; turn < TURNS; ++turn) FOR(i, 8) v[i] = step; \
    FOR(i, 8) if (v[i] == 1 + data[8]) data[9] = v[i];          \
  }

RATE(in_fp64, double, fma(v[i], v[(i + 1) % 8], v[i]))
RATE(in_integers, ulong, (ulong)(uint)v[i] * (uint)v[(i + 1) % 8] + v[i])
