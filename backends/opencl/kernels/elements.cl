/* Elements whose type or size is one of the call's numbers. */

SWITCHING long load_integer(int dtype, global const void *data, int at)
{
    switch (dtype) {
    case dtype_int8:
        return ((global const char *)data)[at];
    case dtype_uint8:
        return ((global const uchar *)data)[at];
    case dtype_int16:
        return ((global const short *)data)[at];
    case dtype_uint16:
        return ((global const ushort *)data)[at];
    case dtype_int32:
        return ((global const int *)data)[at];
    case dtype_uint32:
        return ((global const uint *)data)[at];
    case dtype_bool:
        return ((global const uchar *)data)[at] != 0;
    default:
        return ((global const long *)data)[at];
    }
}

/* Wraps. */
SWITCHING void store_integer(int dtype, global void *data, int at, long x)
{
    if (dtype == dtype_int64)
        ((global long *)data)[at] = x;
    else if (dtype == dtype_int32 || dtype == dtype_uint32)
        ((global uint *)data)[at] = x;
    else if (dtype == dtype_int16 || dtype == dtype_uint16)
        ((global ushort *)data)[at] = x;
    else
        ((global uchar *)data)[at] = dtype == dtype_bool ? x != 0 : x;
}

INLINE bool is_float(int dtype)
{
    return dtype == dtype_float32 || dtype == dtype_float16;
}

INLINE float load_float(int dtype, global const void *data, int at)
{
    if (dtype == dtype_float32)
        return ((global const float *)data)[at];
    if (dtype == dtype_float16)
        return vload_half(at, (global const half *)data);
    return load_integer(dtype, data, at);
}

/* For float32, and for integer types that hold the whole number `x`. */
INLINE void store_float(int dtype, global void *data, int at, float x)
{
    if (dtype == dtype_float32)
        ((global float *)data)[at] = x;
    else
        store_integer(dtype, data, at, (int)x);
}

/* Moves 1, 2, 4, 8 or 16 bytes. */
INLINE void move(int bytes, global void *to, global const void *from)
{
    if (bytes == 16)
        *(global uint4 *)to = *(global const uint4 *)from;
    else if (bytes == 8)
        *(global ulong *)to = *(global const ulong *)from;
    else if (bytes == 4)
        *(global uint *)to = *(global const uint *)from;
    else if (bytes == 2)
        *(global ushort *)to = *(global const ushort *)from;
    else
        *(global uchar *)to = *(global const uchar *)from;
}
