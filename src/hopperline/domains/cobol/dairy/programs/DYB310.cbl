       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYB310.
      *----------------------------------------------------------
      * FARM SHOP MONTH END: SURCHARGE AND AGE EACH ACCOUNT,
      * REVIEW ITS CREDIT, AND PROVIDE FOR DOUBTFUL DEBTS.
      *----------------------------------------------------------
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT SHP-FILE ASSIGN TO DYSHOP
               ORGANIZATION INDEXED ACCESS SEQUENTIAL
               RECORD KEY SHP-MEMBER FILE STATUS SHP-FS.
           SELECT MEM-FILE ASSIGN TO DYMEMB
               ORGANIZATION INDEXED ACCESS RANDOM
               RECORD KEY MEM-NO FILE STATUS MEM-FS.
           SELECT RPT-FILE ASSIGN TO RPTOUT.
       DATA DIVISION.
       FILE SECTION.
       FD  SHP-FILE.
       COPY DYSHOP.
       FD  MEM-FILE.
       COPY DYMEMB.
       FD  RPT-FILE.
       01  RPT-LINE                PIC X(60).
       WORKING-STORAGE SECTION.
       01  SHP-FS                  PIC XX.
       01  MEM-FS                  PIC XX.
       01  WS-OVERDUE              PIC S9(7)V99 COMP-3.
       01  WS-SURCHARGE            PIC S9(5)V99 COMP-3.
       01  WS-HUNDREDS             PIC S9(7) COMP-3.
       01  WS-PROVISION            PIC S9(9)V99 COMP-3 VALUE 0.
       01  WS-DEBT-ED              PIC Z(6)9.99.
       01  WS-ACTION               PIC X(10).
       COPY DYPRNT.
       PROCEDURE DIVISION.
       0000-MAIN.
           OPEN I-O SHP-FILE INPUT MEM-FILE OUTPUT RPT-FILE
           MOVE 'OVERDUE SHOP ACCOUNTS' TO PRT-TITLE
           READ SHP-FILE NEXT
           PERFORM 1000-ONE-ACCOUNT UNTIL SHP-FS NOT = '00'
           DISPLAY 'DY319I PROVIDE ' WS-PROVISION
           CLOSE SHP-FILE MEM-FILE RPT-FILE
           GOBACK.
       1000-ONE-ACCOUNT.
           PERFORM 2000-SURCHARGE
           PERFORM 2100-ROLL-AGES
           PERFORM 3000-REVIEW-LIMIT
           PERFORM 3100-CHASE
           IF WS-ACTION NOT = SPACES
               PERFORM 4000-PROVIDE
               PERFORM 8000-LIST-ACCOUNT
           END-IF
           REWRITE SHP-REC
           READ SHP-FILE NEXT.
       2000-SURCHARGE.
           COMPUTE WS-OVERDUE =
               SHP-AGED(3) + SHP-AGED(4) - SHP-DISPUTED
           IF WS-OVERDUE > 25 AND NOT SHP-LEGAL
               COMPUTE WS-SURCHARGE ROUNDED = WS-OVERDUE * 0.0175
               IF WS-SURCHARGE < 2
                   MOVE 2 TO WS-SURCHARGE
               END-IF
               ADD WS-SURCHARGE TO SHP-AGED(1) SHP-BAL
           END-IF.
      * A CREDIT DOES NOT GROW OLD.
       2100-ROLL-AGES.
           ADD SHP-AGED(3) TO SHP-AGED(4)
           MOVE SHP-AGED(2) TO SHP-AGED(3)
           IF SHP-AGED(1) < 0
               MOVE 0 TO SHP-AGED(2)
           ELSE
               MOVE SHP-AGED(1) TO SHP-AGED(2)
               MOVE 0 TO SHP-AGED(1)
           END-IF.
       3000-REVIEW-LIMIT.
           MOVE SHP-MEMBER TO MEM-NO
           READ MEM-FILE
           IF MEM-FS NOT = '00' OR MEM-CEASED
               MOVE 0 TO SHP-LIMIT
           ELSE
               COMPUTE WS-HUNDREDS = MEM-AVG-PAY * 0.8 / 100
               COMPUTE SHP-LIMIT = WS-HUNDREDS * 100 + 500
                   ON SIZE ERROR MOVE 99900 TO SHP-LIMIT
               END-COMPUTE
           END-IF.
       3100-CHASE.
           EVALUATE TRUE
               WHEN SHP-STOPPED AND SHP-AGED(4) > 3000
                   SET SHP-LEGAL TO TRUE
                   MOVE 'SOLICITOR' TO WS-ACTION
               WHEN SHP-OPEN AND WS-OVERDUE > SHP-LIMIT / 4
                   SET SHP-STOPPED TO TRUE
                   MOVE 'STOPPED' TO WS-ACTION
               WHEN WS-OVERDUE > 0
                   MOVE 'REMINDER' TO WS-ACTION
               WHEN OTHER
                   MOVE SPACES TO WS-ACTION
           END-EVALUATE.
       4000-PROVIDE.
           IF SHP-LEGAL OR SHP-LIMIT = 0
               ADD SHP-BAL TO WS-PROVISION
           ELSE
               COMPUTE WS-PROVISION ROUNDED = WS-PROVISION
                   + SHP-AGED(4) * 0.5 + SHP-AGED(3) * 0.1
           END-IF.
       8000-LIST-ACCOUNT.
           IF PRT-LINES >= 58 OR PRT-PAGE = 0
               PERFORM 8100-NEW-PAGE
           END-IF
           MOVE WS-OVERDUE TO WS-DEBT-ED
           MOVE SPACES TO RPT-LINE
           STRING SHP-MEMBER WS-DEBT-ED ' ' WS-ACTION
               DELIMITED BY SIZE INTO RPT-LINE
           WRITE RPT-LINE
           ADD 1 TO PRT-LINES.
       8100-NEW-PAGE.
           ADD 1 TO PRT-PAGE
           MOVE PRT-PAGE TO PRT-PAGE-ED
           MOVE PRT-TITLE TO RPT-LINE
           IF PRT-PAGE > 1
               MOVE 'CONTINUED' TO RPT-LINE(32:9)
           END-IF
           MOVE PRT-PAGE-ED TO RPT-LINE(57:4)
           WRITE RPT-LINE AFTER ADVANCING PAGE
           MOVE 2 TO PRT-LINES.
