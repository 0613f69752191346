"""The HTTP advice that the API adds to a CSV error."""


def test_a_csv_without_line_breaks_gets_the_curl_option_that_keeps_them(api):
    response = api.post(
        "/labels", content=b"file,genrea.mp4,x", headers={"Content-Type": "text/csv"}
    )
    assert (response.status_code, response.json()["code"]) == (422, "invalid_csv")
    assert "--data-binary" in response.json()["detail"]
