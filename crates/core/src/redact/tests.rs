use proptest::prelude::*;

use super::*;

/// `§` stands for the secret.
const PLACES: [&str; 26] = [
    "export HF_TOKEN=§ && python train.py",
    "srun --export=ALL,WANDB_API_KEY=§ x",
    "AWS_SECRET_ACCESS_KEY = §",
    "StoragePass=§",
    "MYSQL_PWD='§' mysql",
    r#"{"password": "§", "user": "me"}"#,
    r#"{"msg":"{\"auth_token\":\"§\"}"}"#,
    "Namespace(hub_token='§', max_tokens=512)",
    "['train.py', '--api-key=§']",
    "['train.py', '--token', '§']",
    "ray start --redis-password § --head",
    "k3s agent --token §",
    "  client-key-data: §",
    "    - token: §",
    "X-Api-Key: §",
    "Authorization: Bearer §",
    "{'Authorization': 'Basic §'}",
    "invalid token § for user me",
    "fatal: https://me:§@example.com/x.git: 403",
    "redis://:§@10.0.0.1:6379",
    "GET /x?a=1&X-Amz-Signature=§&b=2 failed",
    "GET /x?sv=1&sig=§&b=2 failed",
    "sshpass -p § ssh x",
    "docker login -u me -p § nvcr.io",
    "curl -s -u me:§ http://x",
    "CREATE USER slurm IDENTIFIED BY '§';",
];

#[test]
fn words_that_explain_stay() {
    for line in [
        "Permission denied (publickey,password).",
        "sudo: a password is required",
        "Access denied for user 'slurm'@'localhost' (using password: YES)",
        "failed to read password: inappropriate ioctl for device",
        "Password: su: Authentication failure",
        "cat: /etc/inspan/ray/token: No such file or directory",
        "cat: /etc/passwd: Input/output error",
        "failed to fetch oauth token: 401 Unauthorized",
        "failed to fetch anonymous token: Get \"https://auth.example/token?scope=x\": i/o timeout",
        "failed to get token: x509: certificate has expired",
        "line 3: HF_TOKEN: unbound variable",
        "KeyError: 'HF_TOKEN'",
        "syntax error near unexpected token `fi'",
        "Unexpected token '<' in JSON",
        "secret \"regcred2\" not found; secret: train-ray-token2",
        "secret:ray_token failed on node-1",
        "max_tokens=512 pad_token_id=0 eos_token='</s>' tokenizer=llama3-70b-instruct ms_per_token=3.2",
        "token=None use_auth_token=True HF_TOKEN=$HF_TOKEN token=/run/secrets/token",
        "error: argument --token: expected one argument; --password is required",
        "sudo_password: {env: SUDO}",
        "the backward pass: 12.5ms/step bypass=on",
        "ssh://git@example.com:22/x docker://nvcr.io/nvidia/pytorch:25.01@sha256:0123456789abcdef",
        "The following signatures couldn't be verified: NO_PUBKEY A4B469963BF863CC",
        "run `export HF_TOKEN=...` first",
    ] {
        assert_eq!(redact(line), line);
    }
}

#[test]
fn a_password_may_be_plain_words() {
    for (line, shown) in [
        ("  sudo_password: correct horse", "  sudo_password: ***"),
        ("{hosts: a, sudo_password: horse}", "{hosts: a, sudo_password: ***}"),
        ("PGPASSWORD=horse psql --password 'a \\' b' -h x", "PGPASSWORD=*** psql --password '***' -h x"),
        ("postgres://me:p@ss@db/x", "postgres://me:***@db/x"),
    ] {
        assert_eq!(redact(line), shown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_secret_goes_from_each_of_its_places_and_nothing_else(secret in "[a-z]{2}[0-9][A-Za-z0-9+_-]{14,40}={0,2}") {
        for place in PLACES {
            prop_assert_eq!(redact(&place.replace('§', &secret)), place.replace('§', MASK));
        }
    }

    #[test]
    fn a_token_is_known_by_its_shape(token in r"(hf_|ghp_|nvapi-|glpat-|sk-|ya29\.)[A-Za-z0-9]{36}|AKIA[A-Z0-9]{16}|eyJ[a-z]{9}\.[a-z]{9}\.[a-z]{9}") {
        prop_assert_eq!(redact(&format!("rejected ({token}) twice")), "rejected (***) twice");
    }

    #[test]
    fn any_part_of_any_text_is_safe_to_cut(text in r#"(token|password|--|[=: "'\\\né§a1]|://|@){0,24}"#, from in 0..60usize, length in 0..60usize) {
        let part = redact_part(&text, from..from + length);
        prop_assert!(part.split(MASK).all(|piece| text.contains(piece)), "{}", part);
    }
}
