from videotovecs.cli.main import app

app()
