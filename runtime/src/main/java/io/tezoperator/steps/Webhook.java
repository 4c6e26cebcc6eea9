package io.tezoperator.steps;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;

/** Posts a `notify` step's text once. A webhook's URL is often its password, so no message shows it. */
public final class Webhook {
  private static final Duration PATIENCE = Duration.ofSeconds(30);

  private Webhook() {}

  public static void post(String url, String text) throws IOException, InterruptedException {
    HttpRequest.Builder request;
    try {
      request = HttpRequest.newBuilder(URI.create(url.strip()));
    } catch (IllegalArgumentException e) {
      throw new IOException("the webhook's URL is not an HTTP or HTTPS URL");
    }
    request.timeout(PATIENCE).header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofByteArray(new ObjectMapper().writeValueAsBytes(Map.of("text", text))));
    int status;
    try {
      HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).connectTimeout(PATIENCE).build();
      status = client.send(request.build(), HttpResponse.BodyHandlers.ofInputStream()).statusCode();
    } catch (IOException e) {
      throw new IOException("the webhook did not answer: " + e, e);
    }
    if (status / 100 != 2) {
      throw new IOException("the webhook answered with status " + status);
    }
  }
}
