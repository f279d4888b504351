use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::{NamedTempFile, TempDir};

use super::*;

fn select(bytes: &[u8], wanted: &dyn Fn(&str) -> bool, extra: usize) -> Result<VectorTable> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    VectorTable::read(file.path(), wanted, extra)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<VectorTable> {
    select(bytes.as_ref(), &|_| true, 0)
}

#[track_caller]
fn assert_refused(result: Result<VectorTable>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn binary(rows: &[(&str, [f32; 3])], row_end: &str) -> Vec<u8> {
    let mut bytes = format!("{} 3\n", rows.len()).into_bytes();
    for (key, values) in rows {
        bytes.extend(format!("{key} ").bytes());
        bytes.extend(values.iter().flat_map(|value| value.to_le_bytes()).chain(row_end.bytes()));
    }
    bytes
}

#[test]
fn every_format_gives_the_same_vectors() {
    let rows = [("tea", [1., 0., 0.]), ("茶", [0., 1., 0.])];
    let files = [
        "2 3\ntea 1 0 0\n茶 0 1 0\n".into(),
        "tea 1 0 0\n茶 0 1 0".into(),
        "\u{feff}\r\n2 3 \r\ntea 1.0 0 0 \r\n\r\n茶  0 1e0 -0 \r\n\r\n".into(),
        "tea\t1\t0\t0\n茶\t0 1 0\n".into(),
        "400000 3\ntea 1 0 0\n茶 0 1 0\n".into(),
        "\u{feff}2 3\ntea 1 0 0\n茶 0 1 0".encode_utf16().flat_map(u16::to_le_bytes).collect(),
        binary(&rows, "\n"),
        binary(&rows, ""),
    ];
    for bytes in files.iter().flat_map(|bytes| [bytes.clone(), gzipped(bytes)]) {
        let table = read(bytes).unwrap();
        assert_eq!(table.keys, ["tea", "茶"]);
        assert_eq!(table.values, [1., 0., 0., 0., 1., 0.]);
        assert_eq!((table.size, table.total), (3, 2));
    }
}

#[test]
fn binary_values_may_hold_the_bytes_of_digits_spaces_and_line_feeds() {
    let values = [*b"1\n >", *b" \n\n?", [0xcd, 0xcc, 0xcc, 0x3d]].map(f32::from_le_bytes);
    let table = read(binary(&[("tea", values), ("jam", values)], "")).unwrap();
    assert_eq!(table.values, [values, values].concat());
}

#[test]
fn a_key_may_hold_spaces_or_numbers_or_be_a_space() {
    let table = read("tea 3 4\nice tea 1 2\n1998 5 6\nroute 66 .5 1\n\u{3000} 7 8\n  9 0").unwrap();
    assert_eq!(table.keys, ["tea", "ice tea", "1998", "route 66", "\u{3000}", " "]);
    assert_eq!(table.values, [3., 4., 1., 2., 5., 6., 0.5, 1., 7., 8., 9., 0.]);
    assert_eq!(read("ice tea 1 2\n").unwrap().keys, ["ice tea"]);
    assert_eq!(read("1998 1 2\n").unwrap().keys, ["1998"]);
}

#[test]
fn a_key_may_end_in_a_decimal_number_in_any_row() {
    for header in ["", "3 2\n"] {
        let table = read(format!("{header}web 2.0 0.1 0.2\ntea 0.3 0.4\njam 0.5 0.6\n")).unwrap();
        assert_eq!(table.keys, ["web 2.0", "tea", "jam"]);
        assert_eq!(table.values, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]);
    }
    assert_eq!(read("tea 0.3 0.4\nweb 2.0 0.1 0.2\n").unwrap().keys, ["tea", "web 2.0"]);
}

#[test]
fn wanted_keys_and_the_first_others_are_kept_once() {
    let table = select(b"a 1\na 2\nb 3\nc 4\ntea 5\ntea 6\n", &|key| key == "tea", 2).unwrap();
    assert_eq!(table.keys, ["a", "b", "tea"]);
    assert_eq!((table.values, table.total), (vec![1., 3., 5.], 6));
}

#[test]
fn vectors_that_match_no_token_are_an_error() {
    assert_refused(select(b"tea 1 2\n", &|_| false, 10), "none of its 1 vectors");
}

#[test]
fn a_rare_key_that_is_not_utf8_is_passed_over() {
    let sound: String = (0..100).map(|i| format!("w{i} 1 2\n")).collect();
    let table = read([sound.as_bytes(), b"\xe8\x8c 1 2\n"].concat()).unwrap();
    assert_eq!((table.keys.len(), table.total), (100, 101));
    assert_refused(read(b"2 2\n\xb1\xb1 1 2\ntea 1 2\n"), "1 of its 2 keys are not UTF-8");
}

#[test]
fn a_faulty_file_is_refused_with_its_cause() {
    for (text, expected) in [
        ("", "no vectors"),
        ("5 3\n", "no vectors"),
        ("tea 1 2\njam 1\n", ":2: expected a key and 2 numbers, found 1"),
        ("3 2\ntea 1 2\njam 1 2 3\nrum 4 5 6\n", ":3: expected a key and 2 numbers, found 3"),
        ("tea 1 2\njam 1 2 3 4 5 6\n", ":2: expected a key and 2 numbers, found 6"),
        ("2 3\ntea 0.1 0.2\n", ":2: expected a key and 3 numbers, found 2"),
        ("2 1\ntea 0.1 0.2\n", ":2: expected a key and 1 numbers, found 2"),
        ("tea 1 2\njam 1 x\n", ":2: value 2 of \"jam\" is not a number"),
        ("tea nan 2\n", ":1: value 1 of \"tea\""),
        ("tea 1e30 2\n", ":1: value 1 of \"tea\""),
        ("tea 0,5 0,25\n", ":1: expected a key and then numbers"),
        ("1 99999999999\n", "1 to 4096 numbers"),
        ("PK\u{3}\u{4}", "unpack it"),
        (&"x".repeat(MAX_LINE + 1), "longer than"),
    ] {
        assert_refused(read(text), expected);
    }
    assert_refused(read(b"\x80\x04\x95"), "save_word2vec_format");
    assert_refused(read(gzipped(&[&[0; 257][..], b"ustar"].concat())), "unpack it");
    let whole = binary(&[("tea", [1., 0., 0.]), ("jam", [0., 1., 0.])], "");
    assert_refused(read(&whole[..whole.len() - 1]), "binary vector 2: the file ends");
    assert!(read(&gzipped(&whole)[..20]).is_err());
}

/// A model with the pieces `[PAD] 茶 ##茶 [ <S>`, whose vectors are all `row`.
fn model_folder(dtype: Dtype, row: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let table = row.repeat(6);
    let tensors = [
        ("bert.embeddings.position_embeddings.weight", Dtype::F32, vec![1, 2], &[7_u8; 8][..]),
        ("bert.embeddings.word_embeddings.weight", dtype, vec![6, 2], &table),
    ]
    .map(|(name, dtype, shape, data)| (name, TensorView::new(dtype, shape, data).unwrap()));
    let bytes = safetensors::serialize(tensors, None).unwrap();
    fs::write(folder.path().join("model.safetensors"), bytes).unwrap();
    fs::write(folder.path().join("vocab.txt"), "[PAD]\r\n茶\r\n##茶\r\n[\r\n<S>\r\n").unwrap();
    folder
}

#[test]
fn a_model_folder_gives_its_whole_tokens_in_each_precision() {
    let tiny = 2_f32.powi(-24);
    for (dtype, row) in [
        (Dtype::F32, [-1.5, tiny].map(f32::to_le_bytes).concat()),
        (Dtype::F16, [0xbe00, 0x0001].map(u16::to_le_bytes).concat()),
        (Dtype::BF16, [0xbfc0, 0x3380].map(u16::to_le_bytes).concat()),
    ] {
        let table = VectorTable::read(model_folder(dtype, &row).path(), &|_| true, 0).unwrap();
        assert_eq!(table.keys, ["茶", "["]);
        assert_eq!(table.values, [-1.5, tiny, -1.5, tiny]);
    }
}

#[test]
fn a_faulty_model_folder_is_refused_with_its_cause() {
    let read = |path: &Path| VectorTable::read(path, &|_| true, 0);
    assert_refused(read(model_folder(Dtype::I8, &[0; 2]).path()), "found I8");

    let folder = model_folder(Dtype::F32, &[0; 8]);
    let weights = folder.path().join("model.safetensors");
    assert_refused(read(&weights), "name the folder");
    let bytes = fs::read(&weights).unwrap();
    fs::write(&weights, &bytes[..bytes.len() - 20]).unwrap();
    assert_refused(read(folder.path()), "cut short");
    fs::write(&weights, &bytes).unwrap();
    fs::write(folder.path().join("vocab.txt"), "a\n".repeat(7)).unwrap();
    assert_refused(read(folder.path()), "6 vectors for 7 lines");
    fs::write(&weights, "a pointer to a large file").unwrap();
    assert_refused(read(folder.path()), "neither a safetensors nor a PyTorch file");
    fs::remove_file(&weights).unwrap();
    assert_refused(read(folder.path()), "must hold");
}

/// Overwrites some bytes, and perhaps cuts the end off.
fn damaged(mut bytes: Vec<u8>, changes: &[(Index, u8)], cut: Option<Index>) -> Vec<u8> {
    changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
    bytes
}

fn assert_sound_or_names_the_file(result: Result<VectorTable>, path: &Path) {
    match result {
        Ok(table) => {
            assert_eq!(table.values.len(), table.keys.len() * table.size);
            assert!(!table.values.is_empty() && table.values.iter().all(|x| x.is_finite()));
        }
        Err(error) => assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn vectors_come_back_as_they_were_written(
        rows in prop::collection::btree_map("[a-z0-9茶é#.]{1,6}", [-9f32..9., -9f32..9., -9f32..9.], 1..6),
    ) {
        let rows: Vec<_> = rows.iter().map(|(key, values)| (key.as_str(), *values)).collect();
        let text: String = rows.iter().map(|(key, [a, b, c])| format!("{key} {a} {b} {c}\n")).collect();
        let with_header = format!("{} 3\n{text}", rows.len());
        for bytes in [text.into(), with_header.into(), binary(&rows, ""), binary(&rows, "\n")] {
            let table = read(bytes).unwrap();
            prop_assert!(table.keys.iter().eq(rows.iter().map(|row| row.0)));
            prop_assert!(table.values.into_iter().eq(rows.iter().flat_map(|row| row.1)));
        }
    }

    #[test]
    fn damage_gives_sound_vectors_or_an_error(
        changes in prop::collection::vec(any::<(Index, u8)>(), 0..4),
        cut: Option<Index>,
    ) {
        let text = b"2 3\ntea 0.5 -1e-3 0\njam 0 1.25 7\n".to_vec();
        let floats = binary(&[("tea", [0.5, -1e-3, 0.]), ("jam", [0., 1.25, 7.])], "\n");
        let file = NamedTempFile::new().unwrap();
        for bytes in [text[4..].to_vec(), gzipped(&text), gzipped(&floats), text, floats] {
            fs::write(&file, damaged(bytes, &changes, cut)).unwrap();
            assert_sound_or_names_the_file(VectorTable::read(file.path(), &|_| true, 0), file.path());
        }

        let folder = model_folder(Dtype::F16, &[0, 0x3c, 0, 0xbc]);
        let weights = folder.path().join("model.safetensors");
        fs::write(&weights, damaged(fs::read(&weights).unwrap(), &changes, cut)).unwrap();
        assert_sound_or_names_the_file(VectorTable::read(folder.path(), &|_| true, 0), folder.path());
    }
}
