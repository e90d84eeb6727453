//! Debug information from a server, through elfutils' real client.

use scenarios::{Outcome, Scratch};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

const BUILD_ID: &str = "0123456789abcdef0123456789abcdef01234567";

/// Starts a server on loopback that has one file, and returns its address.
fn serve(file: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = String::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, body) = match request.contains(&format!("/buildid/{BUILD_ID}/debuginfo")) {
                true => ("200 OK", &file[..]),
                false => ("404 Not Found", &[][..]),
            };
            let length = body.len();
            let head = format!("HTTP/1.0 {status}\r\nContent-Length: {length}\r\n\r\n");
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    address
}

fn source_of_row(scratch: &Scratch, profile: &Path, server: &str) -> Outcome {
    let report = scratch.hpcprof().arg(profile).args(["--source", "row"]);
    let report = report.env("DEBUGINFOD_URLS", server).env("no_proxy", "127.0.0.1");
    let report = report.env("DEBUGINFOD_TIMEOUT", "5");
    report.env("DEBUGINFOD_CACHE_PATH", scratch.new_path("cache")).finish()
}

#[test]
fn a_server_gives_the_lines_of_a_stripped_program() {
    let scratch = Scratch::default();
    let id = format!("-Wl,--build-id=0x{BUILD_ID}");
    let program = scratch.compile("gcc", "source/outlined.c", &[&id]);
    let debug = std::fs::read(&program).unwrap();
    scratch.command("strip").arg("--strip-debug").arg(&program).succeed();
    let profile = scratch.profile([&program]);

    let without = source_of_row(&scratch, &profile, "");
    assert!(without.status == 2 && without.stderr.contains("set DEBUGINFOD_URLS"), "{without:?}");
    let with = source_of_row(&scratch, &profile, &serve(debug));
    assert!(with.stdout.contains("sink += turn"), "{with:?}");

    let another = std::fs::read(scratch.compile("gcc", "source/outlined.c", &[])).unwrap();
    let wrong = source_of_row(&scratch, &profile, &serve(another));
    assert!(wrong.stderr.contains("row has no line information"), "{wrong:?}");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let failed =
        source_of_row(&scratch, &profile, &format!("http://{}", silent.local_addr().unwrap()));
    assert_eq!(failed.stderr.matches("DEBUGINFOD_URLS is set, but").count(), 1, "{failed:?}");
}
