//! A webhook and a mail server, which keep what they are sent.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use axum::{Json, Router, extract::Path, http::StatusCode, routing::post};
use serde_json::{Value, json};

type Kept = Arc<Mutex<Vec<String>>>;

pub struct Inbox {
    /// Followed by the status with which the webhook is to answer.
    pub url: String,
    /// The settings that lead to the mail server.
    pub config: Value,
    posts: Kept,
    mails: Kept,
}

impl Inbox {
    pub fn start(host: &str) -> Self {
        let [web, mail] = [0; 2].map(|port| TcpListener::bind((host, port)).unwrap());
        let inbox = Self {
            url: format!("http://{}/", web.local_addr().unwrap()),
            config: json!({"oozie.email.smtp.host": host, "oozie.email.smtp.port": mail.local_addr().unwrap().port().to_string()}),
            posts: Kept::default(),
            mails: Kept::default(),
        };
        let (posts, mails) = (inbox.posts.clone(), inbox.mails.clone());
        thread::spawn(move || serve_webhook(web, posts));
        thread::spawn(move || {
            for connection in mail.incoming() {
                take_mail(&connection.unwrap(), &mails);
            }
        });
        inbox
    }

    pub fn posts(&self) -> Vec<String> {
        self.posts.lock().unwrap().clone()
    }

    /// Each begins with a line for each address of its envelope.
    pub fn mails(&self) -> Vec<String> {
        self.mails.lock().unwrap().clone()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve_webhook(listener: TcpListener, posts: Kept) {
    let keep = async move |Path(status): Path<u16>, Json(body): Json<Value>| {
        posts.lock().unwrap().push(body["text"].as_str().unwrap().to_owned());
        StatusCode::from_u16(status).unwrap()
    };
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    axum::serve(listener, Router::new().route("/{status}", post(keep))).await.unwrap();
}

struct Mail(String, Kept);

impl mailin::Handler for Mail {
    fn rcpt(&mut self, address: &str) -> mailin::Response {
        self.0 += &format!("envelope: {address}\n");
        mailin::response::OK
    }

    fn data(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.0 += &String::from_utf8_lossy(bytes);
        Ok(())
    }

    fn data_end(&mut self) -> mailin::Response {
        self.1.lock().unwrap().push(std::mem::take(&mut self.0));
        mailin::response::OK
    }
}

fn take_mail(mut connection: &TcpStream, mails: &Kept) {
    let peer = connection.peer_addr().unwrap().ip();
    let mut session = mailin::SessionBuilder::new("inbox").build(peer, Mail(String::new(), mails.clone()));
    connection.write_all(&session.greeting().buffer().unwrap()).unwrap();
    for line in BufReader::new(connection).split(b'\n').map_while(Result::ok) {
        let answer = session.process(&[&line[..], b"\n"].concat());
        if answer.action != mailin::Action::NoReply {
            connection.write_all(&answer.buffer().unwrap()).unwrap();
        }
    }
}
