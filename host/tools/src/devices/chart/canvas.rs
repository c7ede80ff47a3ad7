//! Pixels: rectangles, smooth lines and text, saved as a PNG.

use ab_glyph::{Font, FontRef, GlyphId, ScaleFont, point};
use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

pub type Colour = [u8; 3];
pub type Point = (f32, f32);

pub struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
    font: FontRef<'static>,
}

impl Canvas {
    pub fn white(width: f32, height: f32) -> Result<Self> {
        let (width, height) = (width as usize, height as usize);
        let font = FontRef::try_from_slice(notosans::REGULAR_TTF)?;
        Ok(Self { width, height, pixels: vec![255; width * height * 3], font })
    }

    /// Between two opposite corners, and at least a pixel each way.
    pub fn fill(&mut self, from: Point, to: Point, colour: Colour, opacity: f32) {
        let span = |a: f32, b: f32| {
            let start = a.min(b).round() as i32;
            start..(a.max(b).round() as i32).max(start + 1)
        };
        for y in span(from.1, to.1) {
            for x in span(from.0, to.0) {
                self.blend(x, y, colour, opacity);
            }
        }
    }

    /// With round ends, so that strokes join and one of no length is a dot.
    pub fn stroke(&mut self, from: Point, to: Point, width: f32, colour: Colour) {
        let (dx, dy, reach) = (to.0 - from.0, to.1 - from.1, width / 2.0 + 0.5);
        let span = |a: f32, b: f32| (a.min(b) - reach) as i32..=(a.max(b) + reach) as i32;
        let length_squared = (dx * dx + dy * dy).max(f32::EPSILON);
        for y in span(from.1, to.1) {
            for x in span(from.0, to.0) {
                let (px, py) = (x as f32 + 0.5 - from.0, y as f32 + 0.5 - from.1);
                let along = ((px * dx + py * dy) / length_squared).clamp(0.0, 1.0);
                self.blend(x, y, colour, reach - (px - along * dx).hypot(py - along * dy));
            }
        }
    }

    /// `at` is the left end of its baseline.
    pub fn write(&mut self, text: &str, at: Point, size: f32, colour: Colour) {
        let (mut x, font) = (at.0, self.font.clone());
        for id in self.glyphs(text) {
            if let Some(outline) =
                font.outline_glyph(id.with_scale_and_position(size, point(x, at.1.round())))
            {
                let corner = outline.px_bounds().min;
                outline.draw(|right, down, coverage| {
                    self.blend(
                        corner.x as i32 + right as i32,
                        corner.y as i32 + down as i32,
                        colour,
                        coverage,
                    );
                });
            }
            x += font.as_scaled(size).h_advance(id);
        }
    }

    pub fn measure(&self, text: &str, size: f32) -> f32 {
        self.glyphs(text).into_iter().map(|id| self.font.as_scaled(size).h_advance(id)).sum()
    }

    /// `text`, or as much of it as fits `width` and an ellipsis.
    pub fn fit(&self, text: &str, size: f32, width: f32) -> String {
        if self.measure(text, size) <= width {
            return text.into();
        }
        let mut used = self.measure("…", size);
        let fits = |letter: &char| {
            used += self.measure(&letter.to_string(), size);
            used <= width
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        writer.finish()?;
        Ok(file)
    }

    /// What the font lacks is written in its plain form, as ₂ is 2. A letter with none is a box, and an emoji is left out.
    fn glyphs(&self, text: &str) -> Vec<GlyphId> {
        let known = |letter: char| Some(self.font.glyph_id(letter)).filter(|it| it.0 != 0);
        let or_box = |letter: char| known(letter).or(letter.is_alphanumeric().then_some(GlyphId(0)));
        let forms = |letter: char| match known(letter) {
            Some(id) => vec![id],
            None => [letter].into_iter().nfkd().filter_map(or_box).collect(),
        };
        text.nfc().flat_map(forms).collect()
    }

    fn blend(&mut self, x: i32, y: i32, colour: Colour, opacity: f32) {
        let (Ok(x), Ok(y)) = (usize::try_from(x), usize::try_from(y)) else { return };
        if opacity > 0.0 && x < self.width && y < self.height {
            let start = (y * self.width + x) * 3;
            for (old, new) in self.pixels[start..start + 3].iter_mut().zip(colour) {
                *old =
                    (f32::from(*old) + (f32::from(new) - f32::from(*old)) * opacity.min(1.0)).round() as u8;
            }
        }
    }
}
