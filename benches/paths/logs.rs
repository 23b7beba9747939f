//! The same requests in each log format, plain and packed.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0";
const FORMATS: [&str; 7] = ["combined", "nginx-json", "caddy", "haproxy", "w3c", "alb", "csv"];

fn line(format: &str, millis: u64, ip: &str, path: &str) -> String {
    let clock =
        format!("{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1_000 % 60);
    let part = format!("{:03}", millis % 1_000);
    let (unix, iso) = (
        format!("{}.{part}", 1_789_948_800 + millis / 1_000),
        format!("2026-09-21T{clock}.{part}000Z"),
    );
    match format {
        "combined" => format!(
            r#"{ip} - - [21/Sep/2026:{clock} +0000] "GET {path} HTTP/1.1" 200 512 "-" "{AGENT}""#
        ),
        "nginx-json" => format!(
            r#"{{"msec":"{unix}","request_time":"0.0{}","remote_addr":"{ip}","request":"GET {path} HTTP/1.1","status":"200","http_user_agent":"{AGENT}"}}"#,
            &part[1..]
        ),
        "caddy" => format!(
            r#"{{"level":"info","ts":{unix},"logger":"http.log.access","msg":"handled request","request":{{"remote_ip":"{ip}","client_ip":"{ip}","proto":"HTTP/2.0","method":"GET","host":"example.com","uri":"{path}","headers":{{"Accept":["*/*"],"User-Agent":["{AGENT}"]}}}},"duration":0.0{part},"size":512,"status":200,"resp_headers":{{"Server":["Caddy"]}}}}"#
        ),
        "haproxy" => format!(
            r#"Sep 21 {clock} lb haproxy[1]: {ip}:4{part} [21/Sep/2026:{clock}.{part}] web app/one 0/0/1/9/10 200 512 - - ---- 1/1/0/0/0 0/0 "GET {path} HTTP/1.1""#
        ),
        "w3c" => format!("2026-09-21 {clock} GET {path} {ip} {} 200", AGENT.replace(' ', "+")),
        "alb" => format!(
            r#"https {iso} app/lb/1 {ip}:4{part} 10.0.0.1:80 0.001 0.010 0.000 200 200 90 512 "GET https://example.com:443{path} HTTP/1.1" "{AGENT}" - - - "Root=1" "example.com" "-" 0 {iso} "forward" "-" "-""#
        ),
        _ => format!("{iso},{ip},{path},accept"),
    }
}

/// Gives the files' names.
pub fn write_all(folder: &Path, lines: u64) -> Vec<String> {
    let mut names = Vec::new();
    for format in FORMATS {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut text = String::from(match format {
            "w3c" => "#Fields: date time cs-method cs-uri-stem c-ip cs(User-Agent) sc-status\n",
            "csv" => "time,ip,path,decision\n",
            _ => "",
        });
        for number in 0..lines {
            let client = (random.random::<f64>().powi(3) * lines as f64 / 20.0) as u32;
            let ip = std::net::Ipv4Addr::from(0x0b00_0000 + client * 977).to_string();
            text += &line(
                format,
                number * 7,
                &ip,
                &format!("/items/{}", random.random_range(0..9_000)),
            );
            text.push('\n');
        }
        let [plain, gzip, zstd] = ["log", "gz", "zst"].map(|ending| format!("{format}.{ending}"));
        fs::write(folder.join(&plain), &text).unwrap();
        fs::write(folder.join(&zstd), zstd::encode_all(text.as_bytes(), 3).unwrap()).unwrap();
        let file = File::create(folder.join(&gzip)).unwrap();
        flate2::write::GzEncoder::new(file, flate2::Compression::default())
            .write_all(text.as_bytes())
            .unwrap();
        names.extend([plain, gzip, zstd]);
    }
    names
}
