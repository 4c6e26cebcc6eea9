//! `kubectl tez ui`, and requests to it.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

pub struct Pages {
    process: Child,
    /// What it prints for a browser to open.
    pub entrance: String,
}

impl Pages {
    /// The command lacks only the port.
    pub fn serve(command: &mut Command) -> Self {
        let mut process = command.args(["--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, entrance: line.rsplit(' ').next().unwrap().to_owned() }
    }

    pub fn url(&self, path: &str) -> String {
        self.entrance.split_once("/?").unwrap().0.to_owned() + path
    }

    /// As a browser that has come in. Takes more options for curl.
    pub fn ask(&self, path: &str, options: &[&str]) -> (u16, String) {
        let cookie = format!("tez-{}", self.entrance.rsplit(':').next().unwrap().replace("/?key", ""));
        request(&self.url(path), &[&["--cookie", &cookie], options].concat())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, page) = self.ask(path, &[]);
        assert_eq!(status, 200, "{path}: {page}");
        page
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

pub fn request(url: &str, options: &[&str]) -> (u16, String) {
    let output =
        super::run(Command::new("curl").args(["-sS", "--noproxy", "*", "-w", "%{http_code}", url]).args(options));
    let (body, status) = output.split_at(output.len() - 3);
    (status.parse().unwrap(), body.to_owned())
}
