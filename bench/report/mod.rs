//! Figures as Markdown tables.

pub mod chart;

/// One figure from each run.
pub struct Spread(Vec<f64>);

impl Spread {
    pub fn of<T>(runs: &[T], figure: impl Fn(&T) -> f64) -> Self {
        runs.iter().map(figure).collect()
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl FromIterator<f64> for Spread {
    fn from_iter<I: IntoIterator<Item = f64>>(figures: I) -> Self {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        Self(figures)
    }
}

impl From<f64> for Spread {
    fn from(figure: f64) -> Self {
        Self(vec![figure])
    }
}

/// The median, then the lowest and the highest.
impl std::fmt::Display for Spread {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", number(self.median()))?;
        match self.0[..] {
            [lowest, .., highest] => write!(out, " ({} to {})", number(lowest), number(highest)),
            _ => Ok(()),
        }
    }
}

/// Three significant digits, and commas between thousands.
pub fn number(figure: f64) -> String {
    let digits = if figure > 0.0 { figure.log10().floor() as i32 + 1 } else { 3 };
    if digits <= 3 {
        return format!("{figure:.*}", (3 - digits).min(2) as usize);
    }
    let step = 10f64.powi(digits - 3);
    let mut text = format!("{}", (figure / step).round() * step);
    for place in (1..=(text.len() - 1) / 3).map(|group| text.len() - 3 * group).collect::<Vec<_>>() {
        text.insert(place, ',');
    }
    text
}

pub fn header(columns: &[&str]) {
    println!("| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}

pub enum Goal {
    AtLeast(f64),
    Under(f64),
    None,
}

/// A table of figures beside their goals. Rows are printed as they come.
pub struct Goals(());

impl Goals {
    pub fn begin() -> Self {
        header(&["Measure", "Result", "Goal", "Met"]);
        Self(())
    }

    pub fn row(&self, measure: &str, figures: impl Into<Spread>, goal: Goal) {
        let figures = figures.into();
        let judge = |is_met| if is_met { "yes" } else { "**no**" };
        let (goal, verdict) = match goal {
            Goal::AtLeast(least) => (format!("{} or more", number(least)), judge(figures.median() >= least)),
            Goal::Under(most) => (format!("under {}", number(most)), judge(figures.median() < most)),
            Goal::None => (String::new(), ""),
        };
        println!("| {measure} | {figures} | {goal} | {verdict} |");
    }
}
