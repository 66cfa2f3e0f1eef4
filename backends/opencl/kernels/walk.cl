/* From an element's number to its index in each of WALKERS tensors (ops/walk.h). DIMS and each
 * tensor's STRIDES start with the innermost axis. */

#define MAX_RANK 8

INLINE void walk(const arguments args, uint element, int *indices)
{
    UNROLL for (int i = 0; i < WALKERS; i++)
        indices[i] = 0;
    UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
        if (axis >= RANK)
            continue;

        const uint outer = axis == RANK - 1 ? 0 : element / (uint)DIMS[axis];
        const int position = element - outer * DIMS[axis];

        UNROLL for (int i = 0; i < WALKERS; i++)
            indices[i] += position * STRIDES[i * MAX_RANK + axis];
        element = outer;
    }
}
