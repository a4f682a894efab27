//! Brings an image into a form that every model server takes: a PNG or a JPEG of modest size.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

pub const MAX_BYTES: u64 = 20 << 20;
const MAX_PIXELS: u64 = 64_000_000;
/// Providers scale a larger one down themselves.
const MAX_SIDE: u32 = 1568;
/// In base64, this stays under the 5 MB that some providers allow.
const MAX_SENT_BYTES: usize = 3 << 20;
const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];
const BROKEN: &str = "the image is broken";

pub struct Picture {
    pub bytes: Vec<u8>,
    pub media_type: &'static str,
    pub width: u32,
    pub height: u32,
}

/// By its first bytes.
pub fn is_image(start: &[u8]) -> bool {
    format_of(start).is_some()
}

fn format_of(start: &[u8]) -> Option<ImageFormat> {
    image::guess_format(start).ok().filter(|format| FORMATS.contains(format))
}

impl Picture {
    /// It may block. Of an animation it takes the first frame.
    pub fn read(source: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        let mebibytes = MAX_BYTES >> 20;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "the image is over {mebibytes} MiB. Scale it down first."
        );
        let format = format_of(&bytes)
            .context("it is no PNG, JPEG, WebP or GIF image. Convert it first.")?;
        let (mut image, orientation) = decode(&bytes, format)?;
        let is_large = image.width().max(image.height()) > MAX_SIDE;
        if !is_large
            && matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
            && orientation == Orientation::NoTransforms
            && bytes.len() <= MAX_SENT_BYTES
        {
            return Ok(Self::of(bytes, format, &image));
        }
        if is_large {
            image = image.thumbnail(MAX_SIDE, MAX_SIDE);
        }
        image.apply_orientation(orientation);
        // PNG keeps the text of a screenshot sharp.
        if format != ImageFormat::Jpeg {
            let png = Self::encode(&image, ImageFormat::Png)?;
            if png.bytes.len() <= MAX_SENT_BYTES {
                return Ok(png);
            }
        }
        Self::encode(&image.into_rgb8().into(), ImageFormat::Jpeg)
    }

    fn encode(image: &DynamicImage, format: ImageFormat) -> Result<Self> {
        let mut bytes = Cursor::new(Vec::new());
        image.write_to(&mut bytes, format)?;
        Ok(Self::of(bytes.into_inner(), format, image))
    }

    fn of(bytes: Vec<u8>, format: ImageFormat, image: &DynamicImage) -> Self {
        Self {
            bytes,
            media_type: format.to_mime_type(),
            width: image.width(),
            height: image.height(),
        }
    }
}

/// The size is checked in the header, since a small file can unpack to any size.
fn decode(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, Orientation)> {
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().context(BROKEN)?;
    let (width, height) = decoder.dimensions();
    ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXELS,
        "the image has {width}×{height} pixels, over the limit of {} million. Scale it down first.",
        MAX_PIXELS / 1_000_000
    );
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((DynamicImage::from_decoder(decoder).context(BROKEN)?, orientation))
}
