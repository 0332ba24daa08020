//! The few shapes that the charts need. Each takes classes of `style.css`.

/// The width of every chart.
pub const WIDTH: f64 = 880.0;

/// The space around a chart's content.
pub const MARGIN: f64 = 20.0;

/// A chart that is being drawn.
pub struct Svg {
    title: String,
    shapes: String,
}

fn escape(text: &str) -> String {
    text.replace(char::is_control, " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

impl Svg {
    /// Starts with a title and a line beneath it.
    pub fn new(title: &str, subtitle: &str) -> Self {
        let mut svg = Self {
            title: escape(title),
            shapes: String::new(),
        };
        svg.text("title", MARGIN, 28.0, title);
        svg.text("quiet", MARGIN, 50.0, subtitle);
        svg
    }

    fn shape(&mut self, shape: String) {
        self.shapes += &shape;
        self.shapes.push('\n');
    }

    /// Text whose middle is at the height `y`.
    pub fn text(&mut self, class: &str, x: f64, y: f64, text: &str) {
        self.shape(format!(
            r#"<text class="{class}" x="{x:.1}" y="{:.1}">{}</text>"#,
            y + 4.5,
            escape(text)
        ));
    }

    /// A straight line.
    pub fn line(&mut self, class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        self.shape(format!(
            r#"<line class="{class}" x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}"/>"#
        ));
    }

    /// A round mark.
    pub fn dot(&mut self, class: &str, x: f64, y: f64) {
        self.shape(format!(
            r#"<circle class="{class}" cx="{x:.1}" cy="{y:.1}" r="5"/>"#
        ));
    }

    /// A mark that differs from a dot without its colour.
    pub fn diamond(&mut self, class: &str, x: f64, y: f64) {
        self.shape(format!(
            r#"<path class="{class}" d="M{x:.1} {y:.1}m-7 0l7 -7l7 7l-7 7z"/>"#
        ));
    }

    /// Shades a row whose middle is at the height `y`.
    pub fn band(&mut self, x: f64, y: f64, width: f64, height: f64) {
        let top = y - height / 2.0;
        self.shape(format!(r#"<rect class="band" x="{x:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}"/>"#));
    }

    /// The document. It has a background of its own, since a page's theme need not be that of the reader's system.
    pub fn finish(self, height: f64) -> String {
        let (Self { title, shapes }, style) = (self, include_str!("style.css"));
        let size = format!(r#"width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}""#);
        let page = format!(
            r#"x="0.5" y="0.5" width="{}" height="{}" rx="6""#,
            WIDTH - 1.0,
            height - 1.0
        );
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" {size}>\n<title>{title}</title>\n\
             <style>\n{style}</style>\n<rect class=\"page\" {page}/>\n{shapes}</svg>\n"
        )
    }
}
