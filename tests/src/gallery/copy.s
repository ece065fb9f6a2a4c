// Copies blocks of 256 bytes from one buffer to another, with a frame of 32 bytes on the stack.

        .equ INPUT, 0x70400
        .equ OUTPUT, 0x70800
        .equ INPUT_FREE, 48
        .equ INPUT_FULL, 49
        .equ OUTPUT_FREE, 50
        .equ OUTPUT_FULL, 51

        movxm sp, #0x70000
        movx r0, #-1
        movx r1, #1
        movxm r4, #1000000      // blocks
        padda [sp], #32

        .align 16
block:  acq #INPUT_FULL, r0
        movxm p0, #INPUT
        movxm p1, #OUTPUT
        movx r2, #8
        acq #OUTPUT_FREE, r0
        add r4, r4, #-1
        st r4, [sp, #-4]
        nop

        .align 16
vector: vlda wl0, [p0], #32
        add r2, r2, #-1
        nop
        jnz r2, #vector
        nop
        nop
        nop
        vst wl0, [p1], #32
        nop

        nop
        nop
        nop
        rel #INPUT_FREE, r1
        nop
        nop
        nop
        rel #OUTPUT_FULL, r1
        jnz r4, #block
        nop
        nop
        nop
        nop
        nop
        done
