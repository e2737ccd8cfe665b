-- For init.lua, in Neovim 0.11 or later.
vim.filetype.add({ extension = { norm = "normlang" } })
vim.lsp.config("normlang", { cmd = { "normlang", "lsp" }, filetypes = { "normlang" }, root_markers = { ".git" } })
vim.lsp.enable("normlang")
