       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB120.
      *----------------------------------------------------------
      * LOAD THE ANALYSER'S RESULTS.  A LINE IS
      *   BOTTLE;DD/MM/YY;FAT;PROTEIN;CELLS;BACTO;FPD;FLAGS
      * FAT AND PROTEIN ARE IN HUNDREDTHS OF ONE PER CENT.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT RAW-FILE ASSIGN TO ANALYSER FILE STATUS RAW-FS.
           SELECT LAB-FILE ASSIGN TO DYLABR
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY LAB-KEY FILE STATUS LAB-FS.
       DATA DIVISION.
       FILE SECTION.
       FD  RAW-FILE.
       01  RAW-LINE                PIC X(60).
       FD  LAB-FILE.
       COPY DYLABR.
       WORKING-STORAGE SECTION.
       01  RAW-FS                  PIC XX.
       01  LAB-FS                  PIC XX.
       01  IN-BOTTLE               PIC X(9).
       01  IN-DATE                 PIC X(8).
       01  IN-FAT                  PIC 9(3).
       01  IN-PROT                 PIC 9(3).
       01  IN-CELLS                PIC X(4) JUSTIFIED RIGHT.
       01  IN-BACTO                PIC 9(5).
       01  IN-FLAGS                PIC X(4).
       01  WS-PARTS                PIC S9(4) COMP.
       01  WS-HITS                 PIC S9(4) COMP.
       01  WS-FAULT                PIC X(8).
       01  WS-LOADED               PIC S9(7) COMP-3 VALUE 0.
       COPY DYCHKP.
       COPY DYERRW.
       PROCEDURE DIVISION.
       0000-MAIN.
           OPEN INPUT RAW-FILE I-O LAB-FILE
           PERFORM UNTIL RAW-FS NOT = '00'
               READ RAW-FILE
                   NOT AT END PERFORM 1000-ONE-LINE
               END-READ
           END-PERFORM
           CLOSE RAW-FILE LAB-FILE
           DISPLAY 'DY129I RESULTS LOADED ' WS-LOADED
           GOBACK.
       1000-ONE-LINE.
           MOVE SPACES TO WS-FAULT LAB-REC
           PERFORM 1100-SPLIT
           PERFORM 1200-BOTTLE
           PERFORM 1300-SAMPLE-DATE
           PERFORM 1400-SOLIDS
           PERFORM 1500-COUNTS
           PERFORM 1600-FLAGS
           IF WS-FAULT = SPACES
               PERFORM 2000-STORE
           ELSE
               DISPLAY 'DY121W BAD ' WS-FAULT ' ' IN-BOTTLE
           END-IF.
       1100-SPLIT.
           MOVE 0 TO WS-PARTS
           UNSTRING RAW-LINE DELIMITED BY ';'
               INTO IN-BOTTLE IN-DATE IN-FAT IN-PROT IN-CELLS
                    IN-BACTO LAB-FPD IN-FLAGS
               TALLYING IN WS-PARTS
           END-UNSTRING
           IF WS-PARTS < 8
               MOVE 'LAYOUT' TO WS-FAULT
           END-IF.
       1200-BOTTLE.
           MOVE IN-BOTTLE TO CHK-TEXT
           SET CHK-BOTTLE TO TRUE
           CALL 'DYS910' USING CHK-PARMS
           EVALUATE CHK-RC
               WHEN 0 MOVE IN-BOTTLE(1:6) TO LAB-MEMBER
               WHEN 3 MOVE 'RACK' TO WS-FAULT
               WHEN OTHER MOVE 'BARCODE' TO WS-FAULT
           END-EVALUATE.
       1300-SAMPLE-DATE.
           INSPECT IN-DATE CONVERTING '.-' TO '//'
           IF IN-DATE(3:1) = '/' AND IN-DATE(6:1) = '/'
               STRING '20' IN-DATE(7:2) IN-DATE(4:2) IN-DATE(1:2)
                   DELIMITED BY SIZE INTO LAB-KEY(7:8)
           ELSE
               MOVE 'DATE' TO WS-FAULT
           END-IF.
      * A SAMPLE FROM A VAT THAT WAS NOT STIRRED IS MOSTLY CREAM.
       1400-SOLIDS.
           DIVIDE IN-FAT BY 100 GIVING LAB-FAT
           DIVIDE IN-PROT BY 100 GIVING LAB-PROT
           IF IN-FAT > 750 OR IN-FAT < 200 OR IN-PROT < 230
               SET LAB-SPOILT TO TRUE
           ELSE
               SET LAB-ROUTINE TO TRUE
           END-IF.
       1500-COUNTS.
           INSPECT IN-CELLS REPLACING ALL SPACE BY '0'
           EVALUATE TRUE
               WHEN IN-CELLS IS NUMERIC
                   MOVE IN-CELLS TO LAB-SCC
               WHEN IN-CELLS = 'HIGH'
                   MOVE 9999 TO LAB-SCC
               WHEN OTHER
                   MOVE 'CELLS' TO WS-FAULT
           END-EVALUATE
           COMPUTE LAB-BACTO ROUNDED = IN-BACTO / 2.7
               ON SIZE ERROR MOVE 9999 TO LAB-BACTO
           END-COMPUTE.
       1600-FLAGS.
           MOVE 0 TO WS-HITS
           INSPECT IN-FLAGS TALLYING WS-HITS FOR ALL 'A'
           IF WS-HITS > 0
               SET LAB-AB-FAIL TO TRUE
           ELSE
               SET LAB-AB-CLEAR TO TRUE
           END-IF
           IF IN-FLAGS(1:1) = 'S'
               SET LAB-SPOILT TO TRUE
           END-IF.
       2000-STORE.
           WRITE LAB-REC
           IF LAB-FS = '22' AND NOT LAB-SPOILT
               REWRITE LAB-REC
           END-IF
           IF LAB-FS = '00'
               ADD 1 TO WS-LOADED
           ELSE
               MOVE 'DY122W RESULT NOT STORED' TO ERR-TEXT
               MOVE LAB-FS TO ERR-STATUS
               CALL 'DYS990' USING ERR-AREA
           END-IF.
