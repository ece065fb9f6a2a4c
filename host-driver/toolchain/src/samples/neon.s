// Neon outlines: dims one band of an RGBA picture and makes its edges glow.
//
// For each byte, with `left` and `above` the same channel of those two neighbours:
//     edge = max(0, max(pixel, left, above) - min(pixel, left, above) - QUIET)
//     out  = min(255, (dim * pixel + glow * edge) >> SHIFT)
//
// The builder defines ROWS, BLOCKS (of 64 bytes in a row), QUIET, SHIFT, WEIGHTS, and the locks
// and buffers of INPUT and OUTPUT. The pipeline is exposed, so the nops wait for results, and keep
// lock requests four bundles apart.

        .equ BYTE_PAIRS, 0x28           // vmul: lane i = a[i] * b[i] + a[32 + i] * b[32 + i], unsigned

        movxm p0, #WEIGHTS
        vlda wl8, [p0], #32; movxm ls, #block           // x8 dims the low half of a block
        vlda wh8, [p0], #32; movxm le, #block_end
        vlda wl9, [p0], #32; movxm r10, #INPUT_0        // x9 dims the high half; r10 is the row above
        vlda wh9, [p0], #32; movxm r11, #INPUT_1        // r11 is this row
        vlda wl10, [p0], #32; movxm r12, #INPUT_2       // x10 and x11 light the halves; r12 is arriving
        vlda wh10, [p0], #32; movxm r13, #OUTPUT_0      // r13 is being written
        vlda wl11, [p0], #32; movxm r14, #OUTPUT_1      // r14 is leaving
        vlda wh11, [p0], #32; movx r0, #-1; mov s0, #SHIFT
        movx r1, #1; mov crSat, #1
        movx r2, #64 - 4; mov crVaddSign, #0
        movx r3, #BYTE_PAIRS; mov crSRSSign, #0
        movx r5, #QUIET; mov crRnd, #0
        vbcst.8 x6, r5

        .align 16
band:   acq #INPUT_FULL, r0                             // the row above the band
        movxm r4, #ROWS
        nop
        nop

        .align 16
row:    acq #INPUT_FULL, r0; mov lc, #BLOCKS
        mov p0, r11
        mov p1, r10
        mov p2, r13
        acq #OUTPUT_FREE, r0
        lda r5, [p0, #0]                                // the first pixel is its own left neighbour
        vlda wl0, [p0], #32; vldb wl1, [p1], #32
        vlda wh0, [p0], #32; vldb wh1, [p1], #32
        add r4, r4, #-1
        add r10, r11, #0; mov r11, r10                  // two swaps rotate the input buffers
        add r11, r12, #0; mov r12, r11
        add r13, r14, #0; mov r14, r13
        vbcst.32 x2, r5
        nop

        // x0 is this block, x1 the one above, x2 the one before. Each pass loads the next blocks
        // over x0 and x1 while still using them: a load lands seven cycles after it issues.
        .align 16
block:  vshift x3, x2, x0, r2;                vmul cm0, x0, x8, r3
        vmax_lt.d8 x4, r25:r24, x0, x3;       vmul cm1, x0, x9, r3
        vmin_ge.d8 x5, r25:r24, x0, x3
        vmax_lt.d8 x4, r25:r24, x4, x1
        vmin_ge.d8 x5, r25:r24, x5, x1;       vlda wl0, [p0], #32; vldb wl1, [p1], #32
        vsub.8 x4, x4, x5;                    vlda wh0, [p0], #32; vldb wh1, [p1], #32
        vmaxdiff_lt.d8 x4, r25:r24, x4, x6
        vmov x2, x0
        vmac cm0, cm0, x4, x10, r3
        vmac cm1, cm1, x4, x11, r3
        nop
        nop
        nop
        vst.srs.d8.s32 cm0, s0, [p2], #32
        .align 16
block_end:
        vst.srs.d8.s32 cm1, s0, [p2], #32
        .align 16

        nop
        nop
        rel #INPUT_FREE, r1
        nop
        jnz r4, #row                                    // five more bundles run before the jump
        nop
        rel #OUTPUT_FULL, r1                            // by now the last store has landed
        nop
        nop
        nop

        rel #INPUT_FREE, r1                             // the band's last row is above no other
        j #band
        add r10, r11, #0; mov r11, r10
        add r11, r12, #0; mov r12, r11
        nop
        nop
        nop
