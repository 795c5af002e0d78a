// An HTTP/1.1 server on one thread, on which a slow client costs only its socket.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "serve/message.h"

namespace forerun::serve {

struct HttpOptions {
  std::string host = "127.0.0.1";
  int port = 8000;                            // With 0, any that is free.
  size_t most_body_bytes = 128 << 20;         // All bodies together may take eight times this.
  std::chrono::milliseconds timeout{60'000};  // For a request to arrive, and a response to leave.
};

class HttpServer {
 public:
  // It is called on the server's thread, and must hand long work to another.
  using Handler = std::function<void(Request, Respond)>;

  // Listens from here on.
  HttpServer(const HttpOptions& options, Handler handler);
  ~HttpServer();

  // "127.0.0.1:8000"
  std::string address() const;

  // Serves until SIGINT or SIGTERM, and then until the requests that have begun are answered.
  void run();

 private:
  class Listener;
  class Connection;
  std::unique_ptr<Listener> listener_;
};

}  // namespace forerun::serve
