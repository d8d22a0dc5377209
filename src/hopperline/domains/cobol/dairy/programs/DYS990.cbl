       IDENTIFICATION DIVISION.
       PROGRAM-ID. DYS990.
      * COMMON ERROR ROUTINE FOR BATCH.  THE SIXTH CHARACTER OF
      * THE MESSAGE IS ITS SEVERITY: I, W, E OR F.
      * E AND F END THE RUN.  SO DO TOO MANY WARNINGS.
      * FOR A DB2 ERROR, SET ERR-STATUS TO 'DB'.
      * 05/96  FIRST VERSION.
      * 01/03  A MESSAGE THAT KEEPS COMING IS ONLY COUNTED.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  WS-RC                   PIC S9(4) COMP VALUE 0.
       01  WS-WARNINGS             PIC S9(4) COMP VALUE 0.
       01  WS-REPEATS              PIC 9(4) VALUE 0.
       01  WS-LAST-ID              PIC X(6) VALUE SPACES.
       01  WS-CAUSE                PIC X(20).
       01  WS-OUT                  PIC X(72).
       01  WS-PTR                  PIC 99.
       01  WS-SQL-ED               PIC -(5)9.
       LINKAGE SECTION.
       COPY DYERRW.
       PROCEDURE DIVISION USING ERR-AREA.
       A-CONTROL SECTION.
       A-010.
           PERFORM B-SEVERITY.
           PERFORM C-REPEATS.
           IF WS-REPEATS < 20
               IF ERR-STATUS = 'DB'
                   PERFORM E-DB2-CAUSE
               ELSE
                   PERFORM D-FILE-CAUSE
               END-IF
               PERFORM F-PRINT.
           PERFORM G-DECIDE.
           GOBACK.
       B-SEVERITY SECTION.
       B-010.
           EVALUATE ERR-TEXT(6:1)
               WHEN 'I'
                   MOVE 0 TO WS-RC
               WHEN 'W'
                   MOVE 4 TO WS-RC
                   ADD 1 TO WS-WARNINGS
               WHEN 'E'
                   MOVE 12 TO WS-RC
               WHEN OTHER
                   MOVE 16 TO WS-RC
           END-EVALUATE.
       C-REPEATS SECTION.
       C-010.
           IF ERR-TEXT(1:6) = WS-LAST-ID
               ADD 1 TO WS-REPEATS
           ELSE
               IF WS-REPEATS >= 20
                   DISPLAY WS-LAST-ID ' REPEATED ' WS-REPEATS
               END-IF
               MOVE ERR-TEXT(1:6) TO WS-LAST-ID
               MOVE 0 TO WS-REPEATS.
       D-FILE-CAUSE SECTION.
       D-010.
           EVALUATE ERR-STATUS
               WHEN SPACES MOVE SPACES TO WS-CAUSE
               WHEN '22'   MOVE 'DUPLICATE KEY' TO WS-CAUSE
               WHEN '23'   MOVE 'NO SUCH RECORD' TO WS-CAUSE
               WHEN '24'
               WHEN '34'   MOVE 'OUT OF SPACE' TO WS-CAUSE
               WHEN '35'   MOVE 'DD CARD MISSING' TO WS-CAUSE
               WHEN '93'   MOVE 'STILL OPEN TO CICS' TO WS-CAUSE
               WHEN OTHER
                   MOVE 'FILE STATUS' TO WS-CAUSE
                   MOVE ERR-STATUS TO WS-CAUSE(13:2)
           END-EVALUATE.
       E-DB2-CAUSE SECTION.
       E-010.
           IF ERR-SQLCODE = -911 OR ERR-SQLCODE = -913
               MOVE 'DEADLOCK - RERUN' TO WS-CAUSE
               MOVE 8 TO WS-RC
           ELSE
               MOVE ERR-SQLCODE TO WS-SQL-ED
               MOVE 'SQLCODE' TO WS-CAUSE
               MOVE WS-SQL-ED TO WS-CAUSE(9:6).
       F-PRINT SECTION.
       F-010.
           MOVE SPACES TO WS-OUT.
           MOVE 1 TO WS-PTR.
           STRING ERR-TEXT DELIMITED BY '  '
               INTO WS-OUT WITH POINTER WS-PTR.
           IF ERR-MEMBER > 0
               STRING ' MEMBER ' ERR-MEMBER DELIMITED BY SIZE
                   INTO WS-OUT WITH POINTER WS-PTR.
           IF WS-CAUSE NOT = SPACES
               STRING ': ' WS-CAUSE DELIMITED BY SIZE
                   INTO WS-OUT WITH POINTER WS-PTR.
           DISPLAY WS-OUT.
       G-DECIDE SECTION.
       G-010.
           IF WS-WARNINGS > 200 AND WS-RC < 8
               DISPLAY 'DY991E TOO MANY WARNINGS'
               MOVE 8 TO WS-RC.
           IF WS-RC > 4
               DISPLAY 'DY999F RUN ABANDONED'
               MOVE WS-RC TO RETURN-CODE
               STOP RUN.
           MOVE SPACES TO ERR-STATUS.
           MOVE ZERO TO ERR-MEMBER.
      * THE OPERATORS ASKED FOR THIS TO BE TAKEN OUT IN 2003.
       H-CONSOLE SECTION.
       H-010.
           IF WS-RC = 16 OR ERR-STATUS(1:1) = '9'
               DISPLAY 'DY998A CALL THE MILK OFFICE ' WS-LAST-ID
               ADD 100 TO WS-RC.
