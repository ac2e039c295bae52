//! Tables of another framework's probabilities.

use parquet::data_type::{FloatType, Int32Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tutti_core::Draws;
use tutti_dataset::tally_predictions;
use tutti_methods::Tally;

use crate::*;

const CLEAN: &str = "clip,member,Cat,dog,label\n\
    a,0,0.75,0.25,Cat\na,1,0.25,0.75,Cat\nb,0,0.125,0.875,\nb,1,0.5,0.5,\n";

fn expected() -> Tally {
    let mut tally = Tally::new(2, 2);
    tally.add(&[0.75, 0.25, 0.25, 0.75], Some(0));
    tally.add(&[0.125, 0.875, 0.5, 0.5], None);
    tally
}

/// Reads `text` after a clean file.
fn read(scene: &Scene, text: &str) -> Result<(Vec<String>, Vec<Tally>), Error> {
    tally_predictions(&[&scene.write("clean.csv", CLEAN), &scene.write("other.csv", text)])
}

#[test]
fn order_and_dialect_change_nothing() {
    for text in [
        "label,DOG,member,cat,clip\n,0.5,1,0.5,b\ncat,0.75,1,0.25,a\n,0.875,0,0.125,b\n,2.5e-1,0,.75,a\n",
        "\u{FEFF}Model 3\r\n\r\nClip;Member;Cat;dog;Label\r\n\
         a;0;0,75;0,25;Cat\r\na;1;0,25;0,75;Cat\r\n;;;;\r\nb;0;0,125;0,875;\r\nb;1;0,5;0,5\r\n",
        ",clip,member,Cat,dog,label\n0,a,0,0.75,0.25,Cat\n1,b,0,0.125,0.875,\n\
         ,clip,member,Cat,dog,label\n0,a,1,0.25,0.75,Cat\n1,b,1,0.5,0.5,\n",
    ] {
        let (classes, tallies) = read(&Scene::new(), text).unwrap();
        assert_eq!((classes, tallies), (vec!["Cat".into(), "dog".into()], vec![expected(); 2]), "{text}");
    }
}

#[test]
fn numbered_classes_take_labels_as_pandas_writes_them() {
    let text = CLEAN.replace("Cat,dog", "0,1").replace("Cat", "0.0");
    assert_eq!(tally_predictions(&[&Scene::new().write("p.csv", text)]).unwrap().1, [expected()]);
}

#[test]
fn each_fault_is_named_with_its_place() {
    for (from, to, message) in [
        ("b,1,0.5,0.5,\n", "", r#"other.csv: member "1" has no row for 1 clip, such as "b""#),
        (",1,", ",2,", r#"other.csv: its members are not those of clean.csv: it lacks "1", and it adds "2""#),
        ("b,1", "b,0", r#"line 5: member "0" has a second row for the clip "b""#),
        ("b,1", ",1", "line 5: the clip is missing"),
        ("b,1", "b,", "line 5: the member is missing"),
        ("0.5,0.5", "0.5,0.4", "line 5: the probabilities sum to 0.900, not 1"),
        ("0.5,0.5", "-1.5,2.5", r#"line 5: "-1.5" in the column "Cat" is not a probability"#),
        ("0.5,0.5", "0.5,nan", r#"line 5: "NaN" in the column "dog" is not a probability"#),
        ("0.5,0.5", "0.5,", r#"line 5: "" in the column "dog" is not a probability"#),
        ("dog", "bird", r#"line 1: its classes are "Cat", "bird", but those of clean.csv are "Cat", "dog""#),
        ("label", "bird", r#"its classes are "Cat", "dog", "bird", but"#),
        ("dog", "cat", r#"line 1: two columns are called "cat""#),
        ("Cat,dog", "dog,", r#"each of 2 to 10000 classes, and has 1: "dog""#),
        ("0.75,Cat", "0.75,dog", r#"line 3: the clip "a" is labelled "dog" here, and "Cat" above"#),
        ("0.75,Cat", "0.75,cow", r#"line 3: "cow" is not a known class ("Cat", "dog")"#),
        ("member", "model", r#"no header with the columns "clip", "member""#),
        (&CLEAN[26..], "", "there are no rows below the header"),
    ] {
        let scene = Scene::new();
        assert_says(&scene.mistake(read(&scene, &CLEAN.replace(from, to))), message);
    }
}

#[test]
fn row_numbers_as_members_are_refused_early() {
    let (scene, rows) = (Scene::new(), (0..2000).map(|row| format!("{row},{row},1,0\n")));
    let text = format!("clip,member,cat,dog\n{}", rows.collect::<String>());
    assert_says(&scene.mistake(read(&scene, &text)), "line 1002: it has more than 1000 members");
}

fn parquet(name: &str) -> PathBuf {
    format!("{}/tests/fixtures/{name}.parquet", env!("CARGO_MANIFEST_DIR")).into()
}

#[test]
fn parquet_gives_what_csv_gives() {
    let scene = Scene::new();
    let read = tally_predictions(&[&scene.write("clean.csv", CLEAN), &parquet("snappy"), &parquet("zstd")]);
    assert_eq!(read.unwrap().1, vec![expected(); 3]);
}

#[test]
fn parquet_that_cannot_be_used_is_refused_by_name() {
    let (scene, whole) = (Scene::new(), std::fs::read(parquet("snappy")).unwrap());
    for (path, message) in [
        (
            parquet("gzip"),
            "gzip.parquet: cannot be read as Parquet, plain or compressed with Snappy or Zstandard",
        ),
        (parquet("null"), r#"null.parquet row 4: "NaN" in the column "dog" is not a probability"#),
        (parquet("list"), r#"the column "dog" has a type that cannot be used"#),
        (parquet("text"), r#"the column "dog" has a type that cannot be used"#),
        (scene.write("cut.parquet", &whole[..whole.len() / 2]), "cut.parquet: cannot be read as Parquet"),
        (scene.path("absent.parquet"), "absent.parquet: no such file"),
    ] {
        assert_says(&scene.mistake(tally_predictions(&[&path])), message);
    }
}

/// Writes `(clip, member)` rows in groups of 40,000, with each clip's probabilities from its number.
fn write_parquet(scene: &Scene, rows: &[(i32, i32)]) -> PathBuf {
    let schema =
        "message rows { required int32 clip; required int32 member; required float a; required float b; }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    for rows in rows.chunks(40_000) {
        let mut group = file.next_row_group().unwrap();
        for keys in <[Vec<_>; 2]>::from(rows.iter().copied().unzip::<_, _, Vec<_>, Vec<_>>()) {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<Int32Type>().write_batch(&keys, None, None).unwrap();
            column.close().unwrap();
        }
        for class in 0..2 {
            let values = Vec::from_iter(rows.iter().map(|&(clip, _)| probabilities(clip)[class]));
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<FloatType>().write_batch(&values, None, None).unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    scene.write("long.parquet", file.into_inner().unwrap())
}

fn probabilities(clip: i32) -> [f32; 2] {
    let share = (clip % 9) as f32 / 8.0;
    [share, 1.0 - share]
}

#[test]
fn shuffled_parquet_of_many_batches_is_counted_whole_and_its_bad_row_is_named() {
    let (scene, mut expected) = (Scene::new(), Tally::new(5, 2));
    (0..10_000).for_each(|clip| expected.add(&probabilities(clip).repeat(5), None));
    let mut rows = Vec::from_iter((0..50_000).map(|row| (row / 5, row % 5)));
    Draws::new(0).shuffle(&mut rows);
    assert_eq!(tally_predictions(&[&write_parquet(&scene, &rows)]).unwrap().1, [expected]);
    for at in [1, 32_768, 40_000, 49_999] {
        let mut rows = rows.clone();
        let (clip, member) = rows[0];
        rows[at] = rows[0];
        let error = scene.mistake(tally_predictions(&[&write_parquet(&scene, &rows)]));
        assert_says(
            &error,
            &format!("row {}: member \"{member}\" has a second row for the clip \"{clip}\"", at + 1),
        );
    }
}
