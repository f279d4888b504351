use super::*;

fn refusal(key: &str, value: &str) -> String {
    Config::default().set(key, value).unwrap_err().to_string()
}

#[test]
fn presets_load_and_print_as_they_read() {
    for name in Config::PRESETS {
        let config = Config::preset(name).unwrap();
        assert!(!config.settings().automatic);
        assert_eq!(Config::from_toml(&config.to_toml()).unwrap(), config);
    }
    assert!(Config::preset("plane").unwrap_err().to_string().contains("plain, frozen-gru"));
}

#[test]
fn a_misspelt_key_names_the_nearest() {
    assert!(refusal("encoder.hiden", "1").ends_with("the nearest is encoder.hidden"));
    assert!(refusal("epochs", "1").ends_with("the nearest is training.epochs"));
    let error = Config::from_toml("[trainig]\nlearning_rate = 1").unwrap_err();
    assert!(error.to_string().ends_with("the nearest is training.learning_rate"));
}

#[test]
fn values_out_of_range_are_refused_by_name() {
    let cases = [
        ("encoder.hidden", "0", "encoder.hidden must be a whole number from 1 to 4096, not 0"),
        ("encoder.hidden", "1e9", "encoder.hidden must be a whole number"),
        ("encoder.dropout", "1", "encoder.dropout must be a number from 0 to 0.99, not 1"),
        ("training.learning_rate", "nan", "training.learning_rate must be a number"),
        ("encoder.width", "4", "encoder.width must be odd"),
        ("encoder.kind", "lstn", "encoder.kind: unknown variant `lstn`, expected one of `lstm`"),
        ("text.fold", "yes", "text.fold must be true or false"),
        ("columns.sizes", "8,-1", "columns.sizes must be a list of whole numbers"),
        ("task", "chunks?", "unknown task"),
    ];
    for (key, value, message) in cases {
        assert!(refusal(key, value).starts_with(message), "{}", refusal(key, value));
    }
}

#[test]
fn values_may_be_typed_loosely() {
    let mut typed = Config::default();
    let pairs = [
        ("task", "NER"),
        ("text.fold", "False"),
        ("vectors.path", r"C:\vectors\2024"),
        ("gazetteers.paths", "a.txt, 1990"),
        ("columns.sizes", "8,0"),
        ("encoder.kind", "\"GRU\""),
        ("encoder.dropout", ".5"),
        ("training.clip", "1"),
    ];
    pairs.iter().for_each(|(key, value)| typed.set(key, value).unwrap());
    let written = r#"task = "spans"
        text.fold = false
        vectors.path = 'C:\vectors\2024'
        gazetteers.paths = ["a.txt", "1990"]
        columns.sizes = [8, 0]
        encoder = { kind = "gru", dropout = 0.5 }
        training.clip = 1.0"#;
    assert_eq!(typed, Config::from_toml(written).unwrap());
}

#[test]
fn a_file_may_be_saved_as_windows_saves_it() {
    let text = "\u{feff}[encoder]\r\nhidden = 7";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes().to_vec(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(Config::from_file(&file).unwrap().settings().encoder.hidden, 7);
    }
    let error = Config::from_toml("[encoder]\nkind = gru").unwrap_err();
    assert!(error.to_string().starts_with("line 2 is not TOML"));
}

#[test]
fn a_value_is_given_back_as_it_can_be_set_and_under_either_name() {
    let mut config = Config::from_toml("training.rate = 0.5\ncolumns.sizes = [8, 0]").unwrap();
    assert_eq!(config.get("training.learning_rate").as_deref(), Some("0.5"));
    assert_eq!(config.get("encoder.kind"), None);
    let before = config.clone();
    config.set("columns.sizes", config.get("columns.sizes").unwrap()).unwrap();
    assert_eq!(config, before);
}

#[test]
fn a_student_gets_fewer_swapped_copies_the_more_raw_text_there_is() {
    let copies = |labelled_tokens, raw_tokens| {
        let text = TextToLabel { task: Task::Spans, labelled_tokens, raw_tokens, is_slow: true };
        Config::default().for_labelling(&text).settings().distillation.swaps
    };
    assert_eq!([0, 50_000, 500_000, 1_000_000].map(|raw| copies(10_000, raw)), [10, 3, 1, 0]);
    assert_eq!(copies(1_500_000, 0), 1);
}
