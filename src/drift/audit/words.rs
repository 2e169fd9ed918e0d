//! Names as words, so that `PutBucketPolicy`, `bucketName` and `aws_s3_bucket` can be compared.

/// The words of a name in camel or snake case, each in lower case and in the singular.
pub fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().take(200).collect();
    let mut words = Vec::new();
    let mut word = String::new();
    for (position, letter) in letters.iter().enumerate() {
        // CloudTrail lowers a parameter's first letter even in an acronym, as in `dBInstance`.
        let follows_word = position > 1 && !letters[position - 1].is_uppercase();
        let begins_word = letters.get(position + 1).is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric() || (letter.is_uppercase() && (follows_word || begins_word)) {
            words.push(std::mem::take(&mut word));
        }
        if letter.is_alphanumeric() {
            word.extend(letter.to_lowercase());
        }
    }
    words.push(word);
    words.iter().filter(|word| !word.is_empty()).map(|word| singular(word)).collect()
}

/// It need not be right, as long as it gives the same for a word's two numbers.
pub fn singular(word: &str) -> String {
    let ends = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    if let Some(stem) = word.strip_suffix("ies") {
        format!("{stem}y")
    } else if ends(&["sses", "xes", "tches", "shes", "iases", "uses"]) {
        word[..word.len() - 2].to_owned()
    } else if ends(&["ss", "us", "ias", "cors"]) || word.len() < 4 {
        word.to_owned()
    } else {
        word.strip_suffix('s').unwrap_or(word).to_owned()
    }
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
