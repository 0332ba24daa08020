//! The CSV that the benchmarks print: a header, then a name and numbers on each line, with no quoting.

/// A header and at least one row.
pub struct Table<'a> {
    header: Vec<&'a str>,
    rows: Vec<Vec<&'a str>>,
}

impl<'a> Table<'a> {
    /// Refuses a row that is not as long as the header.
    pub fn parse(csv: &'a str) -> Result<Self, String> {
        let lines = csv.lines().filter(|line| !line.trim().is_empty());
        let mut lines = lines.map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
        let (header, rows) = (lines.next().unwrap_or_default(), lines.collect::<Vec<_>>());
        if let Some(row) = rows.iter().find(|row| row.len() != header.len()) {
            return Err(format!(
                "`{}` has {} fields, but the header has {}",
                row[0],
                row.len(),
                header.len()
            ));
        }
        if rows.is_empty() {
            Err("there are no rows to draw".into())
        } else {
            Ok(Self { header, rows })
        }
    }

    /// The heading of the names.
    pub fn kind(&self) -> &'a str {
        self.header[0]
    }

    /// The first field of each row.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.rows.iter().map(|row| row[0])
    }

    /// A column's number in each row, or `None` where the field is empty.
    pub fn numbers(&self, column: &str) -> Result<Vec<Option<f64>>, String> {
        let at = self
            .header
            .iter()
            .position(|it| *it == column)
            .ok_or(format!("there is no column `{column}`"))?;
        let number = |row: &Vec<&str>| match row[at].parse::<f64>() {
            _ if row[at].is_empty() => Ok(None),
            Ok(number) if number.is_finite() && number >= 0.0 => Ok(Some(number)),
            _ => Err(format!(
                "`{column}` of `{}` is `{}`, which is not a measurement",
                row[0], row[at]
            )),
        };
        self.rows.iter().map(number).collect()
    }
}
