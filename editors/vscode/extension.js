const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("normlang").get("path"), args: ["lsp"] };
  client = new LanguageClient("normlang", server, { documentSelector: [{ language: "normlang" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
