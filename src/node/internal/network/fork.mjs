// A process has to start from a file. Its argument is the URL of its first module.
await import(process.argv[2])
