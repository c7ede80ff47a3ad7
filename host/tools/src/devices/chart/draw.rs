//! The picture: a heading, and panels above one another that share the time.

use anyhow::Result;

use super::axes::{self, Per, Period};
use super::canvas::{Canvas, Colour, Point};
use super::shape::{Bar, Shape, Stay};
use super::{Chart, Series};

/// A phone shows this on about 350 points, where the smallest text is still 10 points high.
const WIDTH: f32 = 1000.0;
const MARGIN: f32 = 30.0;
const HEADING: f32 = 54.0;
const TEXT: f32 = 38.0;
const ROW: f32 = 48.0;
const LINE: f32 = 5.0;
const INK: Colour = [30, 34, 40];
const GREY: Colour = [90, 98, 108];
const GRID: Colour = [222, 226, 231];
/// Okabe and Ito's, which the colour-blind can tell apart.
pub const COLOURS: [Colour; 6] =
    [[0, 114, 178], [213, 94, 0], [0, 158, 115], [204, 121, 167], [230, 159, 0], [86, 180, 233]];

/// Series that share a scale.
struct Panel<'a> {
    series: Vec<(&'a Series, Colour)>,
    /// Each mark's value and label, from the bottom up.
    marks: Vec<(f64, String)>,
    height: f32,
}

/// Where a panel's times and values fall on the canvas.
struct Frame {
    corner: Point,
    opposite: Point,
    times: (i64, i64),
    values: (f64, f64),
}

pub fn png(chart: &Chart) -> Result<Vec<u8>> {
    let panels = panels(&chart.series);
    let below = |panel: &Panel| panel.series.len() as f32 * ROW + panel.height + 2.0 * ROW + 12.0;
    let mut top = MARGIN + HEADING + ROW;
    let mut canvas = Canvas::white(WIDTH, top + panels.iter().map(below).sum::<f32>())?;
    let title = canvas.fit(&chart.title, HEADING, WIDTH - 2.0 * MARGIN);
    canvas.write(&title, (MARGIN, MARGIN + 38.0), HEADING, INK);
    canvas.write(&chart.period.in_words()?, (MARGIN, MARGIN + 38.0 + ROW), TEXT, GREY);

    let labels = panels.iter().flat_map(|it| &it.marks).map(|it| canvas.measure(&it.1, TEXT));
    let left = MARGIN + labels.fold(0.0, f32::max).min(WIDTH / 4.0) + 14.0;
    let (period, per) = whole_bars(chart)?;
    let times = period.marks(per)?;
    for panel in &panels {
        for (row, (series, colour)) in panel.series.iter().enumerate() {
            let y = top + (row + 1) as f32 * ROW - 8.0;
            let is_alone = series.label == chart.title;
            let indent = if is_alone { 0.0 } else { 50.0 };
            if !is_alone {
                canvas.stroke((MARGIN + 10.0, y - 10.0), (MARGIN + 26.0, y - 10.0), 20.0, *colour);
            }
            let legend = canvas.fit(&series.legend(is_alone), TEXT, WIDTH - 2.0 * MARGIN - indent);
            canvas.write(&legend, (MARGIN + indent, y), TEXT, INK);
        }
        let y = top + panel.series.len() as f32 * ROW + 30.0;
        let value = |mark: Option<&(f64, String)>| mark.map_or(0.0, |it| it.0);
        let frame = Frame {
            corner: (left, y),
            opposite: (WIDTH - MARGIN, y + panel.height),
            times: (period.since, period.until),
            values: (value(panel.marks.first()), value(panel.marks.last())),
        };
        frame.grid(&mut canvas, &panel.marks, &times, per.is_none_or(|it| it == Per::Hour));
        for (index, (series, colour)) in panel.series.iter().enumerate() {
            match &series.shape {
                Shape::Line(lines) => lines.iter().for_each(|it| frame.line(&mut canvas, it, *colour)),
                Shape::Steps { stays, .. } => frame.steps(&mut canvas, stays, *colour),
                Shape::Bars { bars, .. } => {
                    frame.bars(&mut canvas, bars, (index, panel.series.len()), *colour)
                }
            }
        }
        top += below(panel);
    }
    canvas.png()
}

/// The period, widened so that its first and last bars are as wide as the rest.
fn whole_bars(chart: &Chart) -> Result<(Period, Option<Per>)> {
    let mut period = chart.period.clone();
    let per = chart.series.iter().find_map(|it| match it.shape {
        Shape::Bars { per, .. } => Some(per),
        _ => None,
    });
    if let Some([first, .., last]) = per.map(|it| period.edges(it, usize::MAX)).transpose()?.as_deref() {
        (period.since, period.until) = (*first, *last);
    }
    Ok((period, per))
}

fn panels(all: &[Series]) -> Vec<Panel<'_>> {
    let mut panels: Vec<Panel> = Vec::new();
    for (series, colour) in all.iter().zip(COLOURS) {
        let shares = |other: &Series| match (&series.shape, &other.shape) {
            (Shape::Line(_), Shape::Line(_)) | (Shape::Bars { .. }, Shape::Bars { .. }) => {
                series.scale == other.scale
            }
            _ => false,
        };
        match panels.iter_mut().find(|it| shares(it.series[0].0)) {
            Some(panel) => panel.series.push((series, colour)),
            None => panels.push(Panel { series: vec![(series, colour)], marks: Vec::new(), height: 0.0 }),
        }
    }
    let tall = if panels.len() == 1 { 440.0 } else { 300.0 };
    for panel in &mut panels {
        if let Shape::Steps { levels, .. } = &panel.series[0].0.shape {
            panel.marks = (0..).map(f64::from).zip(levels.iter().cloned()).collect();
            panel.height = (levels.len().saturating_sub(1) as f32 * 60.0).max(tall / 3.0);
            continue;
        }
        let ranges = panel.series.iter().filter_map(|it| it.0.shape.range());
        let (low, high) = ranges.reduce(|all, it| (all.0.min(it.0), all.1.max(it.1))).unwrap_or((0.0, 1.0));
        let marks = axes::value_marks(low, high);
        panel.marks = marks.iter().map(|it| (*it, axes::mark_label(*it, marks[1] - marks[0]))).collect();
        panel.height = tall;
    }
    panels
}

impl Frame {
    fn x(&self, at: i64) -> f32 {
        let share = (at - self.times.0) as f64 / (self.times.1 - self.times.0).max(1) as f64;
        self.corner.0 + (self.opposite.0 - self.corner.0) * share as f32
    }

    fn y(&self, value: f64) -> f32 {
        let share = (value - self.values.0) / (self.values.1 - self.values.0).max(f64::MIN_POSITIVE);
        self.opposite.1 - (self.opposite.1 - self.corner.1) * share as f32
    }

    fn grid(
        &self,
        canvas: &mut Canvas,
        values: &[(f64, String)],
        times: &[(i64, String)],
        has_uprights: bool,
    ) {
        for (value, label) in values {
            let (y, label) = (self.y(*value), canvas.fit(label, TEXT, WIDTH / 4.0));
            canvas.fill((self.corner.0, y - 1.0), (self.opposite.0, y + 1.0), GRID, 1.0);
            canvas.write(&label, (self.corner.0 - 14.0 - canvas.measure(&label, TEXT), y + 10.0), TEXT, GREY);
        }
        let mut free_from = 0.0;
        for (at, label) in times {
            let (x, width) = (self.x(*at), canvas.measure(label, TEXT));
            if has_uprights {
                canvas.fill((x - 1.0, self.corner.1), (x + 1.0, self.opposite.1 + 10.0), GRID, 1.0);
            }
            let start = (x - width / 2.0).min(WIDTH - 4.0 - width);
            if start >= free_from {
                canvas.write(label, (start, self.opposite.1 + ROW), TEXT, GREY);
                free_from = start + width + 8.0;
            }
        }
    }

    /// Of the points in one column of pixels, only the first, the last and the extremes can be seen.
    fn line(&self, canvas: &mut Canvas, line: &[(i64, f64)], colour: Colour) {
        let points = Vec::from_iter(line.iter().map(|(at, value)| (self.x(*at), self.y(*value))));
        let mut last = None;
        for column in points.chunk_by(|a, b| a.0 as i32 == b.0 as i32) {
            let (x, heights) = (column[0].0, column.iter().map(|it| it.1));
            let (top, bottom) = (heights.clone().fold(f32::MAX, f32::min), heights.fold(f32::MIN, f32::max));
            canvas.stroke(last.unwrap_or(column[0]), column[0], LINE, colour);
            canvas.stroke((x, top), (x, bottom), LINE, colour);
            last = column.last().copied();
        }
    }

    fn steps(&self, canvas: &mut Canvas, stays: &[Stay], colour: Colour) {
        let runs = Vec::from_iter(stays.chunk_by(|a, b| a.to == b.from));
        let mut shaded_to = 0.0_f32;
        for stay in stays.iter().filter(|it| it.level > 0) {
            let (from, to) = (self.x(stay.from).round().max(shaded_to), self.x(stay.to).round());
            if to > from {
                canvas.fill((from, self.y(stay.level as f64)), (to, self.opposite.1), colour, 0.25);
                shaded_to = to;
            }
        }
        for run in runs {
            let corners = run.iter().flat_map(|it| [(it.from, it.level as f64), (it.to, it.level as f64)]);
            self.line(canvas, &Vec::from_iter(corners), colour);
        }
    }

    /// Each is the `index`th of `count` side by side. One for only part of its time is pale.
    fn bars(&self, canvas: &mut Canvas, bars: &[Bar], (index, count): (usize, usize), colour: Colour) {
        for bar in bars {
            let (from, to) = (self.x(bar.from), self.x(bar.to));
            let width = (to - from) * 0.8 / count as f32;
            let (x, y) = (from + (to - from) * 0.1 + width * index as f32, self.y(bar.amount));
            let opacity = if bar.is_whole { 1.0 } else { 0.45 };
            canvas.fill((x, y.min(self.opposite.1 - 3.0)), (x + width, self.opposite.1), colour, opacity);
            let label = axes::number(bar.amount);
            let length = canvas.measure(&label, TEXT - 4.0);
            if width >= canvas.measure("00.0", TEXT - 4.0).max(length) {
                canvas.write(&label, (x + (width - length) / 2.0, y - 8.0), TEXT - 4.0, INK);
            }
        }
    }
}
