//! Pictures as buffers: PNG and JPEG in, PNG out.

use std::fmt;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::files;

const MAX_FILE_BYTES: usize = 256 << 20;
const MAX_PIXELS: u64 = 64 << 20;

/// A picture's width and height in pixels.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// Pixels in a line.
    pub width: u32,
    /// Lines.
    pub height: u32,
}

impl Size {
    fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// How a buffer of `bytes` fills a picture of this size.
    pub fn colour_type(self, bytes: usize) -> Result<ExtendedColorType> {
        let pixels = self.pixels();
        Ok(match bytes as u64 {
            bytes if bytes == pixels => ExtendedColorType::L8,
            bytes if bytes == 3 * pixels => ExtendedColorType::Rgb8,
            bytes if bytes == 4 * pixels => ExtendedColorType::Rgba8,
            _ => bail!("{bytes} bytes are not 1, 3 or 4 for each pixel of a {self} picture"),
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// The kind of picture that a file's extension announces, if it is one that we know.
pub fn format_of(path: &Path) -> Option<ImageFormat> {
    let known = |format: &ImageFormat| matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
    ImageFormat::from_path(path).ok().filter(known)
}

/// The size and the RGBA bytes of the picture in a file.
pub fn read_rgba(path: &Path) -> Result<(Size, Vec<u8>)> {
    let file = files::read(path, MAX_FILE_BYTES)?;
    decode(&file).with_context(|| format!("cannot decode the picture {}", path.display()))
}

fn decode(file: &[u8]) -> Result<(Size, Vec<u8>)> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let format = reader.format().context("it is neither a PNG nor a JPEG")?;
    let decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let size = Size { width, height };
    ensure!(size.pixels() <= MAX_PIXELS, "it is {size}; the limit is {MAX_PIXELS} pixels");
    let pixels = match format {
        ImageFormat::Jpeg => decode_jpeg(file).context("it is truncated or corrupt")?,
        _ => DynamicImage::from_decoder(decoder)?.into_rgba8().into_raw(),
    };
    Ok((size, pixels))
}

/// `image` would silently paint the missing part of a truncated JPEG grey, so this asks its decoder to be strict.
fn decode_jpeg(file: &[u8]) -> Result<Vec<u8>> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(ColorSpace::RGBA);
    Ok(JpegDecoder::new_with_options(Cursor::new(file), options).decode()?)
}

/// A PNG file of `pixels`, which are grey, RGB or RGBA according to their number.
pub fn encode_png(size: Size, pixels: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let colour_type = size.colour_type(pixels.len())?;
    PngEncoder::new(&mut file).write_image(pixels, size.width, size.height, colour_type)?;
    Ok(file)
}

/// Whether `pixels` are RGBA, and none of them can be seen.
pub fn is_transparent(size: Size, pixels: &[u8]) -> bool {
    pixels.len() as u64 == 4 * size.pixels()
        && pixels.as_chunks().0.iter().all(|[_, _, _, alpha]| *alpha == 0)
}
