// Starts the other thread or process of a baseline.
const { serve } = await import(process.argv[2])
await serve(Number(process.argv[3]), Number(process.argv[4]))
