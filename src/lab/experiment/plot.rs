//! Line plots, as SVG.

use std::io;

use plotters::prelude::*;

/// More lines than this share colours.
pub const MAX_LINES: usize = 7;
/// Okabe and Ito's colours, which stay apart for readers with any common colour blindness.
const COLOURS: [RGBColor; MAX_LINES] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub struct Plot<'a> {
    pub x_label: &'a str,
    pub y_label: &'a str,
    pub lines: Vec<(&'a str, Vec<(f64, f64)>)>,
    /// Drawn as rings, under the name "published".
    pub published: Vec<(f64, f64)>,
}

impl Plot<'_> {
    pub fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, (920, 440)).into_drawing_area())
            .map_err(io::Error::other)?;
        Ok(svg)
    }

    fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, plotters::coord::Shift>,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let points = || self.lines.iter().flat_map(|(_, line)| line).chain(&self.published);
        let (right, bottom, top) = points()
            .fold((1.0, 0.0, 1.0), |(right, bottom, top), &(x, y)| {
                (x.max(right), y.min(bottom), y.max(top))
            });
        let mut chart = ChartBuilder::on(area)
            .margin(14)
            .margin_right(30)
            .x_label_area_size(44)
            .y_label_area_size(60)
            .build_cartesian_2d(0.0..right, bottom..top * 1.02)?;
        let font = ("sans-serif", 16);
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(self.x_label)
            .y_desc(self.y_label)
            .label_style(font)
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08));
        mesh.x_label_formatter(&|x| format!("{x}")).draw()?;
        for ((name, line), colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
            let style = colour.stroke_width(2);
            let series = chart.draw_series(LineSeries::new(line.iter().copied(), style))?;
            series
                .label(*name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        if !self.published.is_empty() {
            let ring = BLACK.stroke_width(2);
            let series = chart
                .draw_series(self.published.iter().map(|&point| Circle::new(point, 5, ring)))?;
            series.label("published").legend(move |(x, y)| Circle::new((x + 10, y), 5, ring));
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::LowerRight)
            .label_font(font)
            .background_style(WHITE.mix(0.85))
            .draw()
    }
}
