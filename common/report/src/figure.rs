//! A chart as a file of its own, which a browser, a slide or a paper can take as it is.

use askama::Template;
use tutti_core::Strategy;

use crate::axis::Axis;

/// The most that a figure needs is a curve for each strategy.
const STYLES: usize = Strategy::ALL.len();
/// Told apart by most eyes (Okabe and Ito), and by their marks in grey.
const COLOURS: [&str; STYLES] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
/// A circle, a square, a diamond and a triangle, as paths that start from their centres.
const SHAPES: [&str; STYLES] =
    ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z", "m-3.5-3.5h7v7h-7z", "m0-5l5 5-5 5-5-5z", "m0-5l5 8h-10z"];
/// The plot's place in the picture, in pixels. The key is to its right.
const LEFT: f64 = 64.0;
const TOP: f64 = 72.0;
const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 320.0;
const KEY_ROW: usize = 19;
/// More than the mean width of a letter of the key, and of the title.
const LETTER: [usize; 2] = [7, 9];

#[derive(Template)]
#[template(path = "figure.svg", escape = "html")]
pub(crate) struct Figure {
    pub title: String,
    pub subtitle: String,
    pub x_title: String,
    pub y_title: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// Lines under the key, such as what each numbered point is.
    pub notes: Vec<String>,
}

pub(crate) struct Series {
    pub name: String,
    /// An index into the colours and the shapes.
    pub style: usize,
    pub stroke: Stroke,
    pub marks: Marks,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stroke {
    None,
    Solid,
    Dashed,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marks {
    None,
    Filled,
    Hollow,
}

#[derive(Default)]
pub(crate) struct Point {
    pub at: [f64; 2],
    /// Half the length of its error bar.
    pub spread: Option<f64>,
    pub label: String,
}

impl From<[f64; 2]> for Point {
    fn from(at: [f64; 2]) -> Self {
        Self { at, ..Self::default() }
    }
}

impl Series {
    fn colour(&self) -> &'static str {
        COLOURS[self.style]
    }

    /// Its shape around a place in the picture, as a path.
    fn mark(&self, [x, y]: [f64; 2]) -> String {
        format!("M{x} {y}{}", SHAPES[self.style])
    }

    fn fill(&self) -> &'static str {
        if self.marks == Marks::Hollow { "#fff" } else { self.colour() }
    }
}

impl Figure {
    fn width(&self) -> usize {
        let letters = |text: &String| text.chars().count();
        let key = self.series.iter().map(|series| &series.name).chain(&self.notes).map(letters).max();
        let key = (LEFT + WIDTH) as usize + 66 + LETTER[0] * key.unwrap_or(0);
        key.max(32 + LETTER[1] * letters(&self.title)).max(32 + LETTER[0] * letters(&self.subtitle))
    }

    fn height(&self) -> usize {
        ((TOP + HEIGHT) as usize + 52).max(self.key_row(self.series.len() + self.notes.len() + 1) as usize)
    }

    fn key_row(&self, row: usize) -> f64 {
        TOP + (8 + KEY_ROW * row) as f64
    }

    fn across(&self, value: f64) -> f64 {
        (10.0 * (LEFT + WIDTH * self.x.place(value) / 100.0)).round() / 10.0
    }

    fn down(&self, value: f64) -> f64 {
        (10.0 * (TOP + HEIGHT * (1.0 - self.y.place(value) / 100.0))).round() / 10.0
    }

    fn place(&self, point: &Point) -> [f64; 2] {
        [self.across(point.at[0]), self.down(point.at[1])]
    }

    fn line(&self, series: &Series) -> String {
        let places = series.points.iter().map(|point| self.place(point));
        places.map(|[x, y]| format!("{x},{y}")).collect::<Vec<_>>().join(" ")
    }

    fn bar(&self, point: &Point) -> Option<String> {
        let [x, y] = point.at;
        let (x, [low, high]) =
            (self.across(x), [y - point.spread?, y + point.spread?].map(|end| self.down(end)));
        Some(format!("M{x} {low}V{high}m-3 0h6M{x} {low}m-3 0h6"))
    }

    /// Each point's label, at the first corner of the point where it covers no other label or point.
    fn labels(&self) -> Vec<([f64; 2], &str)> {
        let labelled =
            || self.series.iter().flat_map(|series| &series.points).filter(|it| !it.label.is_empty());
        let mut taken: Vec<_> = labelled().map(|point| self.place(point)).collect();
        let mut labels = Vec::new();
        for point in labelled() {
            let [x, y] = self.place(point);
            let corners =
                [[x - 11.0, y - 11.0], [x + 11.0, y + 11.0], [x + 11.0, y - 11.0], [x - 11.0, y + 11.0]];
            let free =
                |[x, y]: &[f64; 2]| taken.iter().all(|[u, v]| (x - u).abs() > 13.0 || (y - v).abs() > 10.0);
            let corner = corners.into_iter().filter(|[x, _]| *x > LEFT).find(free).unwrap_or(corners[2]);
            taken.push(corner);
            labels.push((corner, point.label.as_str()));
        }
        labels
    }
}
