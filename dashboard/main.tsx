document.title = "Dataflow"
