"""Running Python functions as machine code, which is compiled once and then loaded without Numba.

A call of a `kernel` goes through these steps the first time that it meets a set of argument types:

1. `signatures` describes the types, and `fingerprint` digests all the code that the kernel reaches.
2. `cache` looks for an object file under that key and this CPU's.
3. If there is none, `compiler` makes it with Numba, and `calling` gives it its entry point.
4. The same is done for each `linked` function that it calls, and `linker` loads them together.

Later calls go straight to the entry point, which checks the types itself and releases the GIL.
"""
