//! The demo's image filter.

const PIXEL_BYTES: usize = 4;

const DIM: [u16; PIXEL_BYTES] = [3, 3, 6, 16];
const GLOW: [u16; PIXEL_BYTES] = [88, 104, 128, 0];
const SHIFT: u32 = 4;
const QUIET: u8 = 2;

/// What [`Neon`](bennu_toolchain::samples::Neon) makes of a picture `width` pixels wide.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn neon(width: usize, picture: &[u8], result: &mut [u8]) {
    let row_bytes = width * PIXEL_BYTES;
    // With a weight for each byte of a row, the loop below treats all bytes alike.
    let [dim, glow] = [DIM, GLOW].map(|weights| weights.repeat(width));
    let mut left = vec![0; row_bytes];
    let rows = picture.chunks_exact(row_bytes);
    for ((above, row), result) in rows.clone().zip(rows.skip(1)).zip(result.chunks_mut(row_bytes)) {
        left[..PIXEL_BYTES].copy_from_slice(&row[..PIXEL_BYTES]);
        left[PIXEL_BYTES..].copy_from_slice(&row[..row_bytes - PIXEL_BYTES]);
        let neighbourhoods = row.iter().zip(&left).zip(above);
        let terms = neighbourhoods.zip(dim.iter().zip(&glow));
        for (out, (((&pixel, &left), &above), (dim, glow))) in result.iter_mut().zip(terms) {
            let spread = pixel.max(left).max(above) - pixel.min(left).min(above);
            let edge = spread.saturating_sub(QUIET);
            *out = ((dim * u16::from(pixel) + glow * u16::from(edge)) >> SHIFT).min(255) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use bennu_toolchain::samples::{Neon, landscape};

    #[test]
    fn it_equals_the_plain_reference() {
        let scene = landscape(80, 41);
        let mut noise = scene.clone();
        fastrand::Rng::with_seed(1).fill(&mut noise);
        for picture in [scene, noise] {
            let expected = Neon::new(80, 40).unwrap().reference(&picture);
            let mut result = vec![0; expected.len()];
            super::neon(80, &picture, &mut result);
            assert!(result == expected);
        }
    }
}
