// Starts `kavach lsp`, and talks to it on standard input and output.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

function start() {
  const command = workspace.getConfiguration("kavach").get("path");
  const documentSelector = [{ scheme: "file", language: "kavach" }];
  client = new LanguageClient("kavach", "Kavach", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
}

// A workspace's settings can name the command, so nothing starts until the workspace is trusted.
exports.activate = (context) => {
  if (workspace.isTrusted) return start();
  context.subscriptions.push(workspace.onDidGrantWorkspaceTrust(start));
};

exports.deactivate = () => client?.stop();
