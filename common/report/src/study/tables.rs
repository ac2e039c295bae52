//! A study's tables. Accuracies and qualities are in percent, and errors in points.

use tutti_methods::study::{Finding, Role, Setting};

use super::{Published, Study};
use crate::tables::text;

/// One table, for all the ensembles.
#[derive(Debug)]
pub struct Table {
    /// Its file's name, without `.csv`.
    pub name: &'static str,
    /// Its columns.
    pub header: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
}

#[derive(Debug)]
enum Cell {
    Text(String),
    /// With its number of decimals.
    Number(Option<f64>, usize),
}

impl Table {
    /// Its cells as people read them. An unknown figure is empty.
    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.rows.iter().map(|row| row.iter().map(|cell| cell.written(str::to_owned)).collect())
    }

    /// As CSV that is safe to open in a spreadsheet.
    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let header = self.header.iter().map(|&column| column.to_owned()).collect::<Vec<_>>();
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| cell.written(text)).collect());
        for row in std::iter::once(header).chain(rows) {
            writer.write_record(row).expect("every row has the header's length");
        }
        writer.into_inner().expect("it is written to memory")
    }
}

impl Cell {
    fn written(&self, text: fn(&str) -> String) -> String {
        match self {
            Self::Text(cell) => text(cell),
            Self::Number(number, decimals) => {
                number.map(|number| format!("{number:.decimals$}")).unwrap_or_default()
            }
        }
    }
}

fn name(name: impl ToString) -> Cell {
    Cell::Text(name.to_string())
}

fn percent(share: impl Into<Option<f64>>) -> Cell {
    Cell::Number(share.into().map(|share| 100.0 * share), 2)
}

/// With the digits that it was given.
fn as_published(figure: Option<f64>) -> Cell {
    let decimals = figure.and_then(|figure| Some(figure.to_string().split_once('.')?.1.len()));
    Cell::Number(figure, decimals.unwrap_or(1))
}

fn role(role: Role) -> Cell {
    name(match role {
        Role::Own => "own",
        Role::Other => "other",
        Role::Unseen => "unseen",
    })
}

/// Every table of a study.
pub fn study_tables(study: &Study) -> Vec<Table> {
    let none = Published::default();
    let table = |title, columns: &'static str, rows: &dyn Fn(&Finding, &Published) -> Vec<Vec<Cell>>| {
        let rows = study.findings.ensembles.iter().flat_map(|finding| {
            let rows = rows(finding, study.published.get(&finding.name).unwrap_or(&none));
            rows.into_iter().map(|row| std::iter::once(name(&finding.name)).chain(row).collect())
        });
        Table {
            name: title,
            header: std::iter::once("ensemble").chain(columns.split(' ')).collect(),
            rows: rows.collect(),
        }
    };
    let settings = "members k train_leave_one_out leave_one_out one_set";
    vec![
        table(
            "accuracy",
            "dataset role clips accuracy published_accuracy vote_accuracy mcq published_mcq eaq rtq published_rtq",
            &accuracy,
        ),
        table(
            "errors",
            "method leave_one_out published_leave_one_out one_set published_one_set correlation \
             published_correlation unseen unseen_one_set slope intercept",
            &errors,
        ),
        table("estimates", "method dataset role quality accuracy by_the_others by_one_set", &|finding, _| {
            estimates(finding)
        }),
        table("error_by_k", settings, &|finding, _| finding.choice.by_k.iter().map(setting).collect()),
        table("error_by_members", settings, &|finding, _| {
            finding.choice.by_members.iter().map(setting).collect()
        }),
        table(
            "retraining",
            "dataset strategy labels trials accuracy published_accuracy standard_error",
            &|finding, _| retraining(study, finding),
        ),
    ]
}

fn accuracy(finding: &Finding, published: &Published) -> Vec<Vec<Cell>> {
    let rows = finding.datasets.iter().map(|set| {
        let published = published.datasets.get(&set.name).copied().unwrap_or_default();
        vec![
            name(&set.name),
            role(set.role),
            name(set.clips),
            percent(set.accuracy),
            as_published(published.accuracy),
            percent(set.vote_accuracy),
            percent(set.mcq),
            as_published(published.mcq),
            percent(set.eaq),
            percent(set.rtq),
            as_published(published.rtq),
        ]
    });
    rows.collect()
}

fn errors(finding: &Finding, published: &Published) -> Vec<Vec<Cell>> {
    let rows = finding.fits.iter().map(|fit| {
        vec![
            name(fit.method),
            percent(fit.leave_one_out),
            as_published(published.leave_one_out.get(&fit.method).copied()),
            percent(fit.one_set),
            as_published(published.one_set.get(&fit.method).copied()),
            Cell::Number(fit.correlation, 3),
            as_published(published.correlation.get(&fit.method).copied()),
            percent(fit.unseen),
            percent(fit.unseen_one_set),
            Cell::Number(fit.line.map(|line| line.slope), 3),
            percent(fit.line.map(|line| line.intercept)),
        ]
    });
    rows.collect()
}

fn estimates(finding: &Finding) -> Vec<Vec<Cell>> {
    let rows = finding.fits.iter().flat_map(|fit| {
        finding.datasets.iter().zip(&fit.datasets).map(|(set, estimated)| {
            vec![
                name(fit.method),
                name(&set.name),
                role(set.role),
                percent(estimated.quality),
                percent(estimated.accuracy),
                percent(estimated.by_the_others),
                percent(estimated.by_one_set),
            ]
        })
    });
    rows.collect()
}

fn setting(setting: &Setting) -> Vec<Cell> {
    let errors = [setting.train_leave_one_out, setting.leave_one_out, setting.one_set].map(percent);
    [name(setting.members), name(setting.k)].into_iter().chain(errors).collect()
}

fn retraining(study: &Study, finding: &Finding) -> Vec<Vec<Cell>> {
    let rows = finding.retraining.iter().flat_map(|experiment| {
        experiment.points.iter().map(move |point| {
            vec![
                name(&experiment.dataset),
                name(point.strategy),
                name(point.labels),
                name(point.accuracies.len()),
                percent(point.accuracy()),
                as_published(study.published_accuracy(&finding.name, experiment, point)),
                percent(point.standard_error()),
            ]
        })
    });
    rows.collect()
}
