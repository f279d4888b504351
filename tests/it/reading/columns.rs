//! A token a line, and the other formats that come in tokens.

use std::io::Write;

use bilstm_crf::{Format, Scheme, Sentence, Task};

use super::*;
use crate::folder::Folder;

const CLEAN: &str = "[Ines Roth PER] sails | to [Kiel LOC]";

/// The sentences that `tag` finds in a column file.
fn texts_to_tag(folder: &Folder, file: &str) -> Vec<String> {
    let lines = folder.json("tag model --from conll --to jsonl", file);
    lines.iter().map(|line| line["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_token_and_the_tag_are_found_in_any_usual_layout() {
    let folder = Folder::new();
    for file in [
        // Numbered rows, with comments and a column of nested spans.
        "#\tsource\t[2021]\t\n1\tInes\tB-PER\tO\n2\tRoth\tI-PER\tB-OTH\n3\tsails\tO\tO\n\n#\tsource\n1\tto\tO\tO\n2\tKiel\tB-LOC\tO\n",
        // Numbered rows that end with who labelled them.
        "# newdoc id = d\n# text = x\n1\tInes\tB-PER\t-\tk\n2\tRoth\tI-PER\t-\tk\n3\tsails\tO\t-\t-\n\n# text = y\n1\tto\tO\t-\t-\n2\tKiel\tB-LOC\t-\tk\n",
        // Numbered from 0, with chunks before the entities.
        "0 Ines NNP B-NP B-PER\n1 Roth NNP I-NP I-PER\n2 sails VBZ B-VP O\n\n0 to TO B-PP O\n1 Kiel NNP B-NP B-LOC\n",
        // The sentence's number, or the document's name and the row's number.
        "7 Ines B-PER\n7 Roth I-PER\n7 sails O\n\n8 to O\n8 Kiel B-LOC\n",
        "d1 1 Ines B-PER\nd1 2 Roth I-PER\nd1 3 sails O\n\nd2 1 to O\nd2 2 Kiel B-LOC\n",
        "4 7 Ines B-PER\n4 7 Roth I-PER\n4 7 sails O\n\n4 8 to O\n4 8 Kiel B-LOC\n",
        // The same with no empty lines.
        "s7 Ines B-PER\ns7 Roth I-PER\ns7 sails O\ns8 to O\ns8 Kiel B-LOC\n",
        "1 Ines B-PER\n2 Roth I-PER\n3 sails O\n1 to O\n2 Kiel B-LOC\n",
        // The tag first.
        "B-PER\tInes\nI-PER\tRoth\nO\tsails\n\nO\tto\nB-LOC\tKiel\n",
        "tag word\nB-PER Ines\nI-PER Roth\nO sails\n\nO to\nB-LOC Kiel\n",
        "id\tword\tner\tnote\n1\tInes\tB-PER\tx\n2\tRoth\tI-PER\tx\n3\tsails\tO\tx\n\n1\tto\tO\tx\n2\tKiel\tB-LOC\tx\n",
        // Offsets before the token.
        "B-PER\t0\t4\tInes\nI-PER\t5\t9\tRoth\nO\t10\t15\tsails\n\nO\t0\t2\tto\nB-LOC\t3\t7\tKiel\n",
        "0 4 Ines B-PER\n5 9 Roth I-PER\n10 15 sails O\n\n0 2 to O\n3 7 Kiel B-LOC\n",
        // Numbered rows, where only some entities have remarks.
        "0\tInes\tB-PER\tQ5\tA sailor\n1\tRoth\tI-PER\n2\tsails\tO\n\n0\tto\tO\n1\tKiel\tB-LOC\n",
        // A header with a name of its own for the tags.
        "TOKEN\tNE-COARSE\n# doc = 1\nInes\tB-PER\nRoth\tI-PER\nsails\tO\n\nto\tO\nKiel\tB-LOC\n",
        // The language before each token.
        "en:Ines\tB-PER\nen:Roth\tI-PER\nen:sails\tO\n\nen:to\tO\nen:Kiel\tB-LOC\n",
        // Comments of all kinds.
        "#made by hand\n# first one\nInes B-PER\nRoth I-PER\nsails O\n\n# second\nto O\nKiel B-LOC\n",
        "# id 5f\nInes _ _ B-PER\nRoth _ _ I-PER\nsails _ _ O\n\n# id 6a\tdomain=en\nto _ _ O\nKiel _ _ B-LOC\n",
    ] {
        assert_eq!(outline(&read("a.tsv", file)), CLEAN, "{file}");
        assert_eq!(texts_to_tag(&folder, file), ["Ines Roth sails", "to Kiel"], "{file}");
    }
}

#[test]
fn a_table_keeps_its_sentences_apart() {
    let rows = "1\tInes\tB-PER\n1\tRoth\tI-PER\n1\tsails\tO\n2\tto\tO\n2\tKiel\tB-LOC\n";
    for file in [
        format!("# Exported on Monday\nsentence_id\tword\tner\n{rows}"),
        format!("Names\t\t\n\t\t\nsentence_id\tword\tner\n{rows}"),
        // Within a document, an empty line ends a sentence.
        format!("doc_id\tword\tner\n{}", rows.replace("2\tto", "\n1\tto").replace('2', "1")),
    ] {
        assert_eq!(outline(&read("a.tsv", &file)), CLEAN, "{file}");
    }
}

#[test]
fn a_row_may_hold_a_sentence_with_its_tags() {
    for (name, file) in [
        ("a.tsv", "Ines Roth sails\tB-PER I-PER O\nto Kiel\tO B-LOC\n"),
        (
            "a.tsv",
            "text_a\tlabel\nInes\x02Roth\x02sails\tB-PER\x02I-PER\x02O\nto\x02Kiel\tO\x02B-LOC\n",
        ),
        ("a.csv", "id,text,labels\n1,Ines Roth sails,\"B-PER,I-PER,O\"\n2,to Kiel,\"O,B-LOC\"\n"),
        (
            "a.csv",
            "tokens;tags\n['Ines', 'Roth', 'sails'];['B-PER', 'I-PER', 'O']\n['to' 'Ki\\x65l'];['O' 'B-LOC']\n",
        ),
    ] {
        assert_eq!(outline(&read(name, file)), CLEAN, "{file}");
    }
    // The header says which lists are meant, and else a flag must.
    let lists = "TO NNP,to Kiel,O B-LOC,B-PP B-NP\n";
    assert_eq!(
        outline(&read("a.csv", &format!("pos,text,ner_tags,pred\n{lists}"))),
        "to [Kiel LOC]"
    );
    assert_eq!(
        hints("a.csv", &lists[7..], &ReadOptions::default()),
        ["--tag-column 2", "--tag-column 3"]
    );
    let numbered = "id,tokens,ner_tags\n0,['to' 'Kiel'],[0 1]\n";
    assert_has(&read("a.csv", numbered).warnings()[0], &["--tag-names"]);
    let named = options(|o| o.tag_names = names("O,B-LOC"));
    assert_eq!(outline(&read_with("a.csv", numbered, &named)), "to [Kiel LOC]");
    // A faulty first row is no header.
    let faulty = "to Ulm\tO LOC\n".to_owned() + &"to Kiel\tO B-LOC\n".repeat(2);
    assert_has(&refusal("a", &faulty), &["a:1:", "\"LOC\" is not a tag"]);

    assert_eq!(outline(&read("a", "去苏州\tO B-LOC I-LOC\n")), "去[苏州 LOC]");
    let short = "to Kiel\tO B-LOC\n".repeat(2) + "to old Ulm\tO B-LOC\n";
    assert_has(&refusal("a", &short), &["a:3:", "3 tokens but 2 tags", "--skip-bad"]);
}

#[test]
fn columns_are_read_under_other_extensions() {
    for (name, file) in [
        ("a.conllu", "0\tInes\tB-PER\n1\tRoth\tI-PER\n2\tsails\tO\n\n0\tto\tO\n1\tKiel\tB-LOC\n"),
        ("a.csv", "Ines,B-PER\nRoth,I-PER\nsails,O\n\nto,O\nKiel,B-LOC\n"),
        (
            "a.csv",
            "token,tag\n# doc = 1\nInes,B-PER\nRoth,I-PER\nsails,O\n\n# doc = 2\nto,O\nKiel,B-LOC\n",
        ),
    ] {
        assert_eq!(outline(&read(name, file)), CLEAN, "{file}");
    }
}

#[test]
fn a_doubtful_reading_of_columns_gets_a_hint_that_works() {
    let chunks_last = "to O B-PP\nKiel B-LOC B-NP\n";
    assert_has(&refusal("a", chunks_last), &["--tag-column 2", "--tag-column 3"]);
    let entities = read_with("a", chunks_last, &options(|o| o.tag_column = Some("2".into())));
    assert_eq!(outline(&entities), "to [Kiel LOC]");
    assert!(entities.warnings().is_empty());
    assert!(read("a", "to B-PP O\nKiel B-NP B-LOC\n").warnings().is_empty());

    let word_second: String =
        ('a'..='z').map(|c| format!("DT {c}a O\nJJ {c}e O\nNN {c}o B-X\n\n")).collect();
    assert_has(&read("a", &word_second).warnings()[0], &["--token-column 2"]);
    let words = read_with("a", &word_second, &options(|o| o.token_column = Some("2".into())));
    assert!(outline(&words).starts_with("aa ae [ao X]") && words.warnings().is_empty());

    let dense = "Ines person\nRoth person\nin O\nKiel place\n";
    assert_has(&read("a", dense).warnings()[0], &["--task spans"]);
    assert_eq!(
        read_with("a", dense, &ReadOptions::default().task(Task::Spans)).type_counts(),
        [1, 1]
    );
}

#[test]
fn columns_of_tags_alone_are_refused() {
    let file = "1\t\tB-ORG\tO\n2\t\tI-ORG\tB-LOC\n3\t\tO\tO\n";
    assert_has(&refusal("a.tsv", file), &["is the column of tokens missing?"]);
}

#[test]
fn another_column_is_read_on_request() {
    let file = "1\tFC\tB-ORG\tO\n2\tKiel\tI-ORG\tB-LOC\n3\tsiegt\tO\tO\n";
    let inner = read_with("a.tsv", file, &options(|o| o.tag_column = Some("4".into())));
    assert_eq!(outline(&inner), "FC [Kiel LOC] siegt");

    let columns = |token: &str, tag: &str| {
        options(|o| {
            o.token_column = Some(token.into());
            o.tag_column = Some(tag.into());
        })
    };
    for (name, file, token, tag) in [
        ("a", "x B-LOC Kiel y\nz O wins w\n", "3", "2"),
        ("a", "Wort\tLemma\tKlasse\nKiel\tk\tB-LOC\nwins\tw\tO\n\n", "wort", "Klasse"),
        ("a.csv", "Satz,Wort,Klasse\n1,Kiel,B-LOC\n1,wins,O\n\n", "Wort", "Klasse"),
        ("a.csv", "Satz;Wort;Klasse\n1;Kiel;B-LOC\n1;wins;O\n", "2", "3"),
        ("a.csv", "1,Kiel,B-LOC\n1,wins,O\n", "2", "3"),
    ] {
        assert_eq!(
            outline(&read_with(name, file, &columns(token, tag))),
            "[Kiel LOC] wins",
            "{file}"
        );
    }
    let beyond = try_read("a", file, &columns("2", "9")).unwrap_err().to_string();
    assert_has(&beyond, &["4 columns", "--tag-column"]);
}

#[test]
fn comments_are_told_from_tokens_that_start_with_a_hash() {
    let file = "## 열 : 글자\t태그\n## s1\t<지수:PS>가 온다\n지\tB-PS\n수\tI-PS\n가\tO\n \tO\n온\tO\n\n## s2\t눈\n눈\tO\n";
    let corpus = read("a.tsv", file);
    assert!(corpus.sentences()[0].tokens().eq(["지", "수", "가", " ", "온"]));
    assert!(corpus.tags(&corpus.sentences()[0]).eq(["B-PS", "I-PS", "O", "O", "O"]));
    assert_eq!(corpus.sentences()[0].text(), "지수가 온");
    assert!(corpus.sentences()[1].tokens().eq(["눈"]));

    assert_eq!(
        outline(&read("a", "#Kiel B-LOC\nrocks O\n\n# O\n1 O\nKiel B-LOC\n")),
        "[#Kiel LOC] rocks | # 1 [Kiel LOC]"
    );
    assert_eq!(
        outline(&read("a", "#\tSYM\n5\tNUM\n\n# a note\ngo\tVERB\n")),
        "[# SYM] [5 NUM] | [go VERB]"
    );
    assert_has(&refusal("a", "Kiel B-LOC\n\n#Kiel\nrocks O\n"), &["a:3: expected 2 columns"]);
}

#[test]
fn a_label_may_have_spaces_in_it() {
    let file =
        "-DOCSTART- -X- O\nNight -X- _ B-Song or film\nTrain -X- _ I-Song or film\nplays -X- _ O\n";
    assert_eq!(outline(&read("a.conll", file)), "[Night Train Song or film] plays");
    // But a word after a type that is known without it is a slip, and so are two rows on a line.
    assert_has(&refusal("a", "Ines B-PER sure\nRoth I-PER\nsails O\n"), &["a:1: expected 2"]);
    assert_has(&refusal("a", "to O\nKiel B-LOC now O\n"), &["a:2: expected 2"]);
}

#[test]
fn positions_after_characters_are_dropped() {
    let file = "顾0\tB-PER\n远1\tI-PER\n有0\tO\n10\tO\n\n去0\tO\n";
    let corpus = read("a", file);
    assert_eq!(outline(&corpus), "[顾远 PER]有1 | 去");
    assert_has(&corpus.warnings()[0], &["position in its word"]);
    assert_eq!(texts_to_tag(&Folder::new(), file), ["顾远有1", "去"]);
    assert_eq!(outline(&read("a", "A0 B-X\nB1 O\n")), "[A0 X] B1");
}

#[test]
fn entities_are_read_from_the_misc_column_on_request() {
    let row = |id, form, misc| format!("{id}\t{form}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n");
    let file =
        row(1, "to", "_") + &row(2, "Kiel", "SpaceAfter=No|name=B-LOC") + &row(3, "!", "name=O");
    for column in ["misc", "10", "name"] {
        let options = options(|o| o.tag_column = Some(column.into()));
        assert_eq!(outline(&read_with("a.conllu", &file, &options)), "to [Kiel LOC]!");
    }
    assert_eq!(read("a.conllu", &file).types(), ["X"]);
    assert!(try_read("a.conllu", &file, &options(|o| o.tag_column = Some("ner".into()))).is_err());
    assert_has(&refusal("a.txt", &file), &["--from conllu"]);
}

#[test]
fn whole_names_between_pieces_marked_o_are_not_joined() {
    let read =
        |file| outline(&read_with("a", file, &ReadOptions::default().format(Format::WordPos)));
    assert_eq!(
        read("来宾有/o 顾远/nr 何平/nr 。/o \n在/o 苏州/ns"),
        "来宾有[顾远 PER][何平 PER]。 | 在[苏州 LOC]"
    );
    assert_eq!(read("[图]来宾/o 顾远/nr"), "[图]来宾[顾远 PER]");
    // People's Daily has this tag for sounds.
    assert_eq!(read("顾/nr 远/nr 哈哈/o 笑/v"), "[顾远 PER]哈哈笑");
    assert_eq!(read("Ines/B-PER Roth/I-PER sails/O\nto/O Kiel/B-LOC"), CLEAN);
    assert_eq!(read("Ines|N|B-PER Roth|N|I-PER sails|V|O\nto|P|O Kiel|N|B-LOC"), CLEAN);
    assert_eq!(read("a_b_NN turns_VBZ"), "[a_b NN] [turns VBZ]");
}

#[test]
fn another_name_for_outside_gets_a_warning_whose_hint_works() {
    let file = "Sentence #,Word,Tag\n1,Ines,PERSON\n1,Roth,PERSON\n1,sails,OTHER\n2,on,OTHER\n2,to,OTHER\n2,Kiel,PLACE\n";
    assert_has(
        &read("a.csv", file).warnings()[0],
        &["\"OTHER\"", "looks like O", "--rename OTHER=O"],
    );
    let spans = read("a", &written(&read_with("a.csv", file, &renaming("OTHER=O")), Format::Conll));
    assert_eq!(outline(&spans), "[Ines Roth PERSON] sails | on to [Kiel PLACE]");

    let zeros = "Kiel B-LOC\nwins 0\n";
    assert_has(&refusal("a", zeros), &["--rename 0=O"]);
    assert_eq!(outline(&read_with("a", zeros, &renaming("0=O"))), "[Kiel LOC] wins");
}

#[test]
fn types_and_tags_are_renamed_once() {
    let file = "Ines B-PER\nin O\nKiel B-LOC\n";
    assert_eq!(
        outline(&read_with("a", file, &renaming("PER=LOC,LOC=PER"))),
        "[Ines LOC] in [Kiel PER]"
    );
    let dropped = read_with("a", file, &renaming("LOC=O,ORG=X"));
    assert_eq!(outline(&dropped), "[Ines PER] in Kiel");
    assert_has(&dropped.warnings()[0], &["\"ORG\"", "not renamed"]);
    // In IOB1, neighbours of two types must not become one span.
    let merged = read_with("a", "Danish I-MISC\nRail I-ORG\n", &renaming("MISC=ORG"));
    assert_eq!(merged.type_counts(), [2]);
}

#[test]
fn numbered_tags_get_their_names() {
    let file = "Kiel 1\nwins 0\n";
    assert_has(&read("a", file).warnings()[0], &["--tag-names"]);
    let named = |list| options(|o| o.tag_names = names(list));
    assert_eq!(outline(&read_with("a", file, &named("O,B-LOC"))), "[Kiel LOC] wins");
    assert_has(
        &try_read("a", file, &named("O")).unwrap_err().to_string(),
        &["a:1:", "has no name"],
    );
}

#[test]
fn faulty_sentences_are_listed_or_left_out() {
    let good = "Kiel B-LOC\nwins O\n\n";
    for (name, file) in [
        ("a", format!("New York B-LOC\nwins O\n\n{good}")),
        ("a", format!("Ulm LOC\nwins O\n\n{good}")),
        ("a.csv", "sentence,token,tag\n1,Ulm,B-X\n1,lost\n2,Kiel,B-LOC\n2,wins,O\n".to_owned()),
        ("a.csv", "sentence,token,tag\n1,Ulm,B-X\n1,lost,\n2,Kiel,B-LOC\n2,wins,O\n".to_owned()),
    ] {
        assert_has(&refusal(name, &file), &["--skip-bad"]);
        let corpus = read_with(name, &file, &skipping_bad());
        assert_eq!(outline(&corpus), "[Kiel LOC] wins", "{file}");
        assert_eq!(corpus.types(), ["LOC"]);
        assert_has(&corpus.warnings()[0], &["left out 1 faulty record"]);
    }
    let many = refusal("a", &format!("{good}{good}a b O\n\n").repeat(100));
    assert_has(&many, &["and 97 more faults", "leave out 100 faulty records"]);
    assert_eq!(many.lines().count(), 5, "{many}");
}

#[test]
fn a_foreign_format_is_refused_with_the_formats_and_no_false_hint() {
    for file in [
        "{{person_name: 顾远}}在{{location:苏州}}卖茶。\n{{time:明天}}不卖。\n",
        "7|t|Flu in bats.\n7|a|We found no flu in nine bats.\n7\t0\t3\tFlu\tDisease\tD2\n7\t25\t28\tflu\tDisease\tD2\n",
        "7|t|Flu.\n7|a|We found no flu in nine bats.\n7\t0\t3\tFlu\tDisease\tD2\n7\t5\t7\tWe\tMan\tD1\n7\t17\t20\tflu\tDisease\tD2\n7\t24\t28\tnine\tCount\tD4\n7\t29\t33\tbats\tSpecies\tD3\n",
        "#FORMAT=WebAnno TSV 3.3\n#T_SP=custom.Span|label\n\n\n#Text=Ines sails\n1-1\t0-4\tInes\tPER\t\n1-2\t5-10\tsails\t_\t\n",
        "Ines sails to Kiel in the spring.\nIt rains, and she waits.\n",
    ] {
        assert_not_read("a.txt", file, "a.txt:");
    }
}

#[test]
fn a_hint_at_another_format_works() {
    for (file, format) in [
        ("Kiel/NNP wins/VBZ\n", Format::WordPos),
        ("sentence,word,tag\n1,Kiel,B-LOC\n", Format::Csv),
        ("Kiel,B-LOC\nwins,O\n\nUlm,B-LOC\n", Format::Csv),
        ("The_DT tide_NN turns_VBZ\nA_DT gull_NN cries_VBZ\n", Format::WordPos),
        ("我 去 苏州 看 朋友\n他 不 去\n", Format::Segmented),
    ] {
        assert_eq!(hints("a.txt", file, &ReadOptions::default()), [format!("--from {format}")]);
        read_with("a.txt", file, &ReadOptions::default().format(format));
    }
}

#[test]
fn labelled_sentences_are_not_taken_for_tokens() {
    let line = |i| format!("The {i}th cup of tea was rather cold");
    let label_first: String = (0..1000).map(|i| format!("bad\t{}\n", line(i))).collect();
    let label_last: String = (0..1000).map(|i| format!("{}\tbad\n", line(i))).collect();
    for file in
        [&label_first, &label_last, "好评\t这家店的茶真的很好喝\n差评\t等了一个小时还没有上菜\n"]
    {
        assert_has(&refusal("a.tsv", file), &["holds whole sentences", "this layout is not read"]);
    }
    for (name, file) in [
        ("a.tsv", format!("label\ttext\n{label_first}").as_str()),
        ("a.tsv", "Ines Roth sails\tB-PER O\nto Kiel\tO O B-LOC\n"),
        ("a.csv", "sentence_id,text,label\n1,The tea was cold,bad\n2,I like this cup,good\n"),
        ("a.csv", "sentence,tokens,tags\n1,Ines Roth sails,NNP NNP VBZ\n"),
    ] {
        assert_has(&refusal(name, file), &["holds whole sentences", "this layout is not read"]);
    }
}

#[test]
fn a_binary_file_is_said_not_to_be_text() {
    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(crate::support::columns(50, 1, &[crate::support::PEOPLE]).as_bytes()).unwrap();
    let refusal =
        |bytes: &[u8]| Corpus::from_reader(bytes, "a", &ReadOptions::default()).unwrap_err();
    for bytes in [packed.finish().unwrap(), crate::support::MODEL.to_bytes()] {
        let error = refusal(&bytes);
        assert!(
            error.to_string().contains("this is not text") && error.message().advice().count() == 0,
            "{error}"
        );
    }
    let utf16: Vec<u8> =
        "苏\tB-LOC\n州\tI-LOC\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_has(&refusal(&utf16).to_string(), &["UTF-16 with no byte-order mark", "utf-16be"]);
}

#[test]
fn a_corpus_past_the_limit_is_refused_before_it_fills_the_memory() {
    let message = refusal("a.jsonl", &"1\n".repeat(5_000_001));
    assert_has(&message, &["a.jsonl:5000001:", "the limit of 5,000,000 sentences"]);
}

#[test]
fn a_corpus_with_no_entity_gets_a_warning() {
    assert_eq!(read("a", "It O\nrains O\n").warnings(), ["a: it has no entity at all"]);
}

#[test]
fn sentences_know_their_documents() {
    let sentence = "Kiel B-LOC\n\n";
    assert_eq!(documents(&read("a", &sentence.repeat(3))), [0, 1, 2]);
    let marked = format!(
        "{sentence}{sentence}-DOCSTART- O\n\n{sentence}{sentence}# newdoc id = c\n{sentence}"
    );
    assert_eq!(documents(&read("a", &marked)), [0, 0, 1, 1, 2]);
    let records = "{\"text\": \"It rains. We wait.\", \"label\": []}\n".repeat(2);
    assert_eq!(documents(&read("a.jsonl", &records)), [0, 0, 1, 1]);
}

#[test]
fn corpora_of_several_schemes_are_joined() {
    let bio = read("a", "Ines B-PER\nRoth I-PER\nsails O\n");
    let bioes = read("b", "to O\nKiel S-LOC\n");
    let joined = Corpus::join([bio.clone(), bioes]).unwrap();
    assert_eq!(outline(&joined), CLEAN);
    assert_eq!(documents(&joined), [0, 1]);
    assert_eq!(joined.scheme(), Some(Scheme::Bio));
    let labels = read_with("c", "go VERB\n", &ReadOptions::default().task(Task::Labels));
    assert_has(&Corpus::join([bio, labels]).unwrap_err().to_string(), &["c: its task is labels"]);
}

#[test]
#[should_panic(expected = "7 values cannot be shared among 3 tokens")]
fn extra_columns_must_fit_the_tokens() {
    let _ = Sentence::from_tokens(["a", "b", "c"]).with_columns(["x"; 7]);
}

#[test]
#[should_panic(expected = "the sentence is not one of a")]
fn a_corpus_does_not_guess_the_tags_of_a_foreign_sentence() {
    let _ = read("a", "Ines B-PER\n").tags(&read("b", "Kiel B-LOC\n").sentences()[0]);
}
