"""The Language Server Protocol, on pygls. Offsets become the client's positions here, and nowhere else."""

from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from normlang.lsp.completion import complete
from normlang.lsp.document import Document
from normlang.syntax.diagnostics import Diagnostic, RuleError
from normlang.syntax.formatter import format_source
from normlang.syntax.source import Source, Span


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("normlang", version("normlang"), text_document_sync_kind=lsp.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}

    def refresh(self, uri: str) -> None:
        text = self.workspace.get_text_document(uri)
        document = self.documents[uri] = Document(Source(text.path, text.source))
        self.publish(uri, document.findings, text.version)

    def publish(self, uri: str, findings: list[Diagnostic], version: int | None = None) -> None:
        diagnostics = [self.diagnostic(finding) for finding in findings]
        self.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics, version=version)
        )

    def diagnostic(self, finding: Diagnostic) -> lsp.Diagnostic:
        return lsp.Diagnostic(
            range=self.range(finding.span),
            message=f"{finding.message}\n{finding.help}".strip(),
            severity=lsp.DiagnosticSeverity[finding.severity.title()],
            code=finding.code,
            source="normlang",
        )

    def range(self, span: Span) -> lsp.Range:
        def position(offset: int) -> lsp.Position:
            line, column = span.source.position(offset)
            before = span.source.lines[line - 1][: column - 1]
            return lsp.Position(line=line - 1, character=self.workspace.position_codec.client_num_units(before))

        return lsp.Range(start=position(span.start), end=position(span.end))

    def locate(self, uri: str, position: lsp.Position) -> tuple[Document, int]:
        document = self.documents[uri]
        source = document.source
        place = self.workspace.position_codec.position_from_client_units(
            [f"{line}\n" for line in source.lines], position
        )
        return document, min(source.line_starts[place.line] + place.character, len(source.text))


server = Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def opened(params: lsp.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def saved(params: lsp.DidSaveTextDocumentParams) -> None:
    """Any open file may use the one that was saved."""
    for uri in list(server.documents):
        server.refresh(uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.documents.pop(params.text_document.uri, None)
    server.publish(params.text_document.uri, [])


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    document, offset = server.locate(params.text_document.uri, params.position)
    if (found := document.hover(offset)) is None:
        return None
    return lsp.Hover(contents=_markdown(found[1]), range=server.range(found[0]))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["."]))
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    return [
        lsp.CompletionItem(
            label=item.label,
            kind=lsp.CompletionItemKind[item.kind],
            detail=item.detail,
            documentation=_markdown(item.documentation),
        )
        for item in complete(*server.locate(params.text_document.uri, params.position))
    ]


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    document, offset = server.locate(params.text_document.uri, params.position)
    if (span := document.definition(offset)) is None:
        return None
    uri = params.text_document.uri if span.source is document.source else Path(span.source.name).absolute().as_uri()
    return lsp.Location(uri=uri, range=server.range(span))


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix]))
def quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri = params.text_document.uri
    (document, start), (_, end) = server.locate(uri, params.range.start), server.locate(uri, params.range.end)
    return [
        lsp.CodeAction(
            title=f"Write `{Span.of(repair).compact}`" if repair else f"Remove `{finding.span.text}`",
            kind=lsp.CodeActionKind.QuickFix,
            diagnostics=[server.diagnostic(finding)],
            edit=lsp.WorkspaceEdit(changes={uri: [lsp.TextEdit(range=server.range(finding.span), new_text=repair)]}),
        )
        for finding in document.findings
        if finding.span.start <= end and start <= finding.span.end
        for repair in finding.repairs
    ]


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    source = server.documents[params.text_document.uri].source
    try:
        text = format_source(source)
    except RuleError:
        return []
    whole = server.range(Span(source, 0, len(source.text)))
    return [lsp.TextEdit(range=whole, new_text=text)] if text != source.text else []


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(kind=lsp.MarkupKind.Markdown, value=text)
